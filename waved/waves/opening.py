"""Checks a request for a wave, and works out what it starts with."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from waved.core.process_limits import read_limits
from waved.delegation.bounds import lower
from waved.delegation.service import Delegations
from waved.jobs.admission import plain_name
from waved.jobs.model import Entry
from waved.terminals.base import Caller
from waved.terminals.registry import Destination
from waved.waves import prompt, requests
from waved.waves.answers import squeeze
from waved.waves.model import Terms
from waved.waves.paths import relative
from waved.waves.settings import WaveSettings
from waved.waves.survey import protects
from waved_protocol.errors import WavedError
from waved_protocol.messages.delegation import Delegate
from waved_protocol.messages.waves import WaveOptions
from waved_protocol.text import printable

if TYPE_CHECKING:
    from waved.daemon.daemon import Daemon
    from waved.daemon.peer import Peer
    from waved.waves.folder import Folder

_LIMITS = ("max_iterations", "max_parallel", "max_round_tasks", "max_tasks", "stall_rounds")


def real_folder(path: str | None) -> str:
    """One name for a folder, however it was reached."""
    if not path or not path.startswith("/") or "\0" in path:
        raise WavedError("bad_request", f"cwd must be an absolute path, not {path!r}")
    return os.path.realpath(path)


class Opening:
    """Each `check_…` raises `WavedError`, whose message ends with the mend."""

    def __init__(self, daemon: Daemon, options: WaveOptions[Any], peer: Peer) -> None:
        self._daemon = daemon
        self._peer = peer
        self.limits = read_limits(peer.pid)
        self._delegations = delegations = daemon.feature(Delegations)
        self._settings: WaveSettings = daemon.config.sections["waves"]
        self.parent: Entry | None = daemon.jobs.admission.parent_of(peer)
        allowance = delegations.allowance(self.parent)
        agents = list(dict.fromkeys(options.agents)) or [delegations.default_agent]
        self.options = replace(
            options,
            cwd=real_folder(options.cwd),
            agents=agents,
            planner=options.planner or agents[0],
            access=options.access or lower("edit", allowance.access),
            budget=min(
                (b for b in (options.budget, allowance.budget) if b is not None), default=None
            ),
        )

    @property
    def planner(self) -> str | None:
        return None if self.options.conversation else self.options.planner

    def terms(self) -> Terms:
        options = self.options
        asked = {name: getattr(options, name) for name in _LIMITS}
        assert options.access
        return Terms(
            **{k: getattr(self._settings, k) if v is None else v for k, v in asked.items()},
            max_time=options.max_time,
            access=options.access,
            protect=[relative(pattern, options.cwd) for pattern in options.protect],
            worktrees=options.worktrees,
        )

    def template(self) -> str:
        """Reads a file."""
        path = self.options.template or self._settings.template
        if not path:
            return prompt.built_in_template()
        beside = os.path.dirname(self._daemon.config_file.path)
        return prompt.load_template(os.path.join(beside, os.path.expanduser(path)))

    def check_options(self) -> None:
        options = self.options
        for field in ("queue", "label", "conversation", "completion_promise"):
            plain_name(field, getattr(options, field) or "")
        promise = options.completion_promise
        if not squeeze(promise) or "\n" in promise:
            raise WavedError("bad_request", "--completion-promise needs one line of text")
        if options.verify == "":
            raise WavedError("bad_request", "--verify needs a command; leave it out for no check")
        if options.max_time == 0:
            raise WavedError("bad_request", "--max-time must be above 0; leave it out for no limit")
        if not os.path.isdir(options.cwd):
            raise WavedError("bad_request", f"{printable(options.cwd)} is not a folder")
        if options.conversation and self.parent and self.parent.job.delegation:
            raise WavedError("denied", "/wave does not work in a worker; use `wavectl wave start`")

    def check_planner(self) -> None:
        if not self.planner:
            return
        request = requests.for_planner(self.options, self.planner, "plan", self.options.budget, 0)
        try:
            if self._delegations.settle(request).tty:
                raise WavedError("unsupported", f"{self.planner} runs only on a terminal")
            self._delegations.check_request(request, parent=self.parent)
        except WavedError as error:
            if error.code != "unsupported":
                raise
            problem = error.message.partition("; ")[0]
            raise WavedError(error.code, f"{problem}; name another --planner") from None

    def check_worker(self, agent: str) -> None:
        self._delegations.check_request(self._worker(agent), parent=self.parent)

    def _worker(self, agent: str) -> Delegate:
        options = self.options
        assert options.access
        return requests.for_worker(options, agent, "work", options.budget, options.access)

    async def destination(self) -> Destination:
        settled = [self._delegations.settle(self._worker(agent)) for agent in self.options.agents]
        neediest = max(settled, key=lambda request: request.tty)
        caller = Caller(self._peer.pid, self.options.env or {})
        parent = self.parent.job if self.parent else None
        return await self._daemon.terminals.destination(caller, neediest, parent)

    async def check_folder(self, folder: Folder) -> dict[str, str]:
        """Returns the digests of the protected files."""
        if self.options.worktrees and not await folder.is_in_git():
            problem = f"--worktrees needs a git repository, and {printable(folder.path)} is in none"
            raise WavedError("unsupported", f"{problem}; leave it out, or run `git init`")
        patterns = self.terms().protect
        protected = await folder.protected(patterns) if patterns else {}
        for pattern in patterns:
            if not any(protects(pattern, path) for path in protected):
                problem = f"--protect {printable(pattern)} matches no file in the wave's folder"
                raise WavedError("bad_request", f"{problem}; correct it, and quote a glob")
        return protected
