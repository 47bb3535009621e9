"""Turns a request into a queued delegation. Waves and rules call this too."""

from __future__ import annotations

import asyncio
import copy
import os
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec
from msgspec.structs import replace

from waved.agents.base import Agent, Turn
from waved.agents.catalog import agent_for
from waved.agents.task import DRIVER, Options, Progress, Task
from waved.core.brief import brief
from waved.core.environment import base_environment, job_environment
from waved.daemon.feature import Feature
from waved.daemon.peer import Peer
from waved.delegation import bounds
from waved.delegation.budgets import Budgets
from waved.delegation.conversations import Conversations
from waved.delegation.hooks import DelegationHooks
from waved.delegation.payload import ACCOUNT, PROGRESS, SEES_KEY, TASK, Account
from waved.delegation.settings import AgentSettings, DelegationSettings, known_agents
from waved.delegation.usage_limits import UsageLimits
from waved.jobs.admission import HEADLESS
from waved.jobs.caller import NO_CALLER, CallerProcess
from waved.jobs.model import Entry
from waved.terminals.registry import Destination
from waved_protocol.errors import WavedError
from waved_protocol.messages.delegation import AgentInfo, Delegate
from waved_protocol.messages.delegation_record import Delegation, Verification
from waved_protocol.messages.jobs import Origin

if TYPE_CHECKING:
    from waved.daemon.daemon import Daemon


LOGIN_CHECK_SECONDS = 20


class Delegations(Feature):
    name = "delegation"
    sections: ClassVar[dict[str, Any]] = {
        "delegation": DelegationSettings,
        "agents": dict[str, AgentSettings],
    }

    def __init__(self, daemon: Daemon) -> None:
        super().__init__(daemon)
        self._jobs = jobs = daemon.jobs
        self._budgets = Budgets(jobs, daemon.notes)
        self._limits = UsageLimits(daemon.notes, daemon.bus, jobs.reconsider)
        self._conversations = Conversations(daemon.notes)
        self._hooks = DelegationHooks(
            jobs, self._budgets, self._limits, self._conversations, lambda: self._settings
        )
        # First, since other features' hooks read the record that `retrying` makes.
        jobs.hooks.insert(0, self._hooks)

    @property
    def _settings(self) -> DelegationSettings:
        settings: DelegationSettings = self.daemon.config.sections["delegation"]
        return settings

    @property
    def _configured(self) -> dict[str, AgentSettings]:
        configured: dict[str, AgentSettings] = self.daemon.config.sections["agents"]
        return configured

    @property
    def default_agent(self) -> str:
        return self._settings.agent

    def agent(self, name: str) -> Agent:
        known = known_agents(self._configured)
        if name in known:
            return known[name]
        raise WavedError(
            "not_found",
            f"there is no agent {name!r}; choose from {', '.join(known)}, "
            f"or add [agents.{name}] to {self.daemon.config_file.path}",
        )

    def agents(self, path: str | None) -> list[AgentInfo]:
        return [self._describe(agent, path) for agent in known_agents(self._configured).values()]

    def _describe(self, agent: Agent, path: str | None) -> AgentInfo:
        settings, hold = self._configured.get(agent.name), self._limits.holds.get(agent.name)
        return AgentInfo(
            name=agent.name,
            program=agent.program[0],
            path=shutil.which(agent.program[0], path=path or base_environment()["PATH"]),
            install=agent.install,
            built_in=not settings,
            default=agent.name == self.default_agent,
            access=list(agent.levels),
            allows_commands=agent.allows_commands,
            resumes=agent.resumes,
            reports_cost=agent.reports_cost,
            interactive=bool(settings and settings.interactive),
            held_until=hold.until if hold else None,
        )

    async def logged_in(self, name: str, env: Mapping[str, str]) -> bool | None:
        """Whether the agent has credentials, good or not; None if it cannot tell."""
        agent = self.agent(name)
        if agent.login_check:
            with suppress(OSError, subprocess.TimeoutExpired):
                done = await asyncio.to_thread(
                    subprocess.run,
                    [*agent.program, *agent.login_check],
                    env=env,
                    input=b"",
                    capture_output=True,
                    timeout=LOGIN_CHECK_SECONDS,
                )
                return not done.returncode
        return None

    def allowance(self, parent: Entry | None) -> bounds.Allowance:
        return bounds.allowance(self._budgets, parent)

    def refuse_reader(self, peer: Peer, consequence: str) -> None:
        """Deny a client that runs below a job with `read` access."""
        parent = self._jobs.admission.parent_of(peer)
        if parent and self.allowance(parent).access == "read":
            raise WavedError("denied", f"job {parent.job.id} has read access, so {consequence}")

    def settle(self, request: Delegate, parent: Entry | None = None) -> Delegate:
        """The request with every default filled in. Settling it again changes nothing."""
        if request.resume:
            request = self._continuing(request, self._jobs.table.get(request.resume))
        agent = request.agent or self.default_agent
        configured = self._configured.get(agent)
        interactive = bool(configured and configured.interactive)
        quiet_for = request.quiet_for or (configured.quiet_for if configured else None)
        if request.mode == "scrollback":
            quiet_for = quiet_for or self._settings.quiet_for
        return replace(
            request,
            agent=agent,
            access=request.access or bounds.lower("edit", self.allowance(parent).access),
            timeout=float(_given(request.timeout, self._settings.timeout)),
            tty=request.tty or interactive or bool(quiet_for),
            quiet_for=float(quiet_for) if quiet_for else None,
            after=list(dict.fromkeys([*request.after, *request.with_jobs])),
        )

    def _continuing(self, request: Delegate, earlier: Entry) -> Delegate:
        job, number = earlier.job, earlier.job.id
        if not job.delegation:
            raise WavedError("bad_request", f"job {number} is a command, not a delegation")
        if request.agent not in (None, job.agent):
            problem = f"job {number} is a conversation with {job.agent}"
            raise WavedError("bad_request", f"{problem}; --with {number} passes on its answer")
        resumable = agent_for(TASK.of(earlier).agent).resumes and not earlier.plan.tty
        if not resumable or (earlier.ended and not job.delegation.conversation):
            problem = f"job {number} has no conversation to continue"
            raise WavedError("unsupported", f"{problem}; --with {number} passes on its answer")
        return replace(
            request,
            agent=job.agent,
            cwd=request.cwd or job.cwd,
            model=request.model or job.delegation.model,
            access=request.access or ("read" if job.delegation.access == "read" else None),
            after=request.after if earlier.ended else [*request.after, number],
        )

    def check_request(
        self, request: Delegate, *, parent: Entry | None = None, environment: str | None = None
    ) -> None:
        """Raise what `queue` would, as far as the agent, access and budgets go."""
        request = self.settle(request, parent)
        task = self._task(request, environment)
        bounds.check(task, request.budget, request.queue, parent, self._budgets)

    def queue(
        self,
        request: Delegate,
        *,
        destination: Destination = HEADLESS,
        parent: Entry | None = None,
        environment: str | None = None,
        origin: Origin = "user",
        owner: str | None = None,
        title: str | None = None,
        seed: Mapping[str, str] | None = None,
        caller: CallerProcess = NO_CALLER,
    ) -> Entry:
        """Accept a job in this turn's transaction, or raise and change nothing.

        `seed` is where a new worktree starts; the rest is as for `Admission.prepare`.
        """
        request = self.settle(request, parent)
        task = self._task(request, environment)
        payload: dict[str, object] = {
            TASK.key: task,
            PROGRESS.key: Progress(),
            ACCOUNT.key: Account(budget=request.budget),
            "shared": request.shared,
        }
        if request.with_jobs:
            payload[SEES_KEY] = list(dict.fromkeys(request.with_jobs))
        if (worktree := self.resumed_worktree(request)) is not None:
            payload["worktree"] = copy.deepcopy(worktree)
        elif request.worktree:
            payload["worktree"] = dict(seed or {})
        entry = self._jobs.admission.prepare(
            request,
            [*task.agent.argv, *request.agent_args],
            destination=destination,
            parent=parent,
            title=title or f"{request.agent}: {brief(request.prompt.lstrip())}",
            stdin=_encoded(request.prompt),
            environment=environment,
            origin=origin,
            owner=owner,
            caller=caller,
            driver=DRIVER,
            payload=msgspec.to_builtins(payload),
            agent=request.agent,
            delegation=Delegation(
                access=task.options.access,
                access_enforced=bool(agent_for(task.agent).levels),
                model=request.model,
                heuristic=bool(request.quiet_for),
                resumes=request.resume,
                verification=Verification(command=task.verify) if task.verify else None,
            ),
        )
        self._jobs.accept(entry)
        return entry

    def resumed_worktree(self, request: Delegate) -> object:
        if not request.resume:
            return None
        return self._jobs.table.get(request.resume).plan.payload.get("worktree")

    def _task(self, request: Delegate, environment: str | None) -> Task:
        assert request.agent and request.access
        _check_texts(request)
        agent = self.agent(request.agent)
        if environment:
            env = self.daemon.environments.load(environment)
        else:
            env = job_environment(request.env, request.set_env)
        _check_installed(agent, env.get("PATH", os.defpath), request.cwd or "/")
        options = Options(
            access=request.access,
            model=request.model,
            allow=[command.strip() for command in request.allow],
            may_run=[*request.may_run, *filter(None, [request.verify])],
            args=request.agent_args,
        )
        launch = agent.launch_interactive if request.tty else agent.launch
        launch(Turn(options=options, prompt=request.prompt))
        return Task(
            agent=agent.definition,
            options=options,
            tty=request.tty,
            resumes=bool(request.resume),
            answer_only=request.answer_only,
            verify=request.verify,
            verify_retries=request.verify_retries,
        )


def _given[T](value: T | None, default: T) -> T:
    return default if value is None else value


def _encoded(prompt: str) -> bytes:
    try:
        return prompt.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise WavedError("bad_request", "the prompt holds half of a surrogate pair") from None


def _check_texts(request: Delegate) -> None:
    if not request.prompt.strip():
        message = "the prompt is empty; give it with --prompt, with --prompt-file or on stdin"
        raise WavedError("bad_request", message)
    commands = [*request.allow, *request.may_run, _given(request.verify, "true")]
    if not all(command.strip() for command in commands):
        raise WavedError("bad_request", "--allow and --verify each need a command")
    if "\0" in "".join([*commands, request.model or ""]):
        raise WavedError("bad_request", "a command or a model's name cannot hold a NUL character")
    if request.verify and request.quiet_for:
        message = "--verify cannot follow an agent that is ended when its screen is still"
        raise WavedError("unsupported", f"{message}; queue the check with `run --after`")


def _check_installed(agent: Agent, path: str, cwd: str) -> None:
    program = agent.program[0]
    if shutil.which(os.path.join(cwd, program) if "/" in program else program, path=path):
        return
    if agent.install and program == agent.name:
        mend = f"install it ({agent.install}), or see `wavectl agents` for those that are"
    else:
        mend = f"install it, or correct `argv` under [agents.{agent.name}]"
    where = "" if "/" in program else " on PATH"
    problem = f"the agent {agent.name} is not installed: there is no program {program}{where}"
    raise WavedError("not_found", f"{problem}; {mend}")
