"""Checks a request for a job, and stores what the job will need."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import psutil

from waved.core.clock import now_ms
from waved.core.environment import base_environment, job_environment
from waved.core.files import create_file, remove_file, sync_path
from waved.jobs.caller import NO_CALLER, CallerProcess
from waved.jobs.model import Entry, Plan
from waved.terminals.registry import Destination
from waved_protocol import codec
from waved_protocol.errors import WavedError
from waved_protocol.messages.delegation_record import Delegation
from waved_protocol.messages.jobs import Job, JobOptions, Origin
from waved_protocol.text import printable
from waved_protocol.units import format_size

if TYPE_CHECKING:
    from waved.daemon.peer import Peer
    from waved.jobs.jobs import Jobs

TITLE_CHARS = 120
HEADLESS = Destination()


class Admission:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    def parent_of(self, peer: Peer) -> Entry | None:
        """The running job that a client runs inside.

        Found from the process tree, which a client cannot forget to send and `env -i` keeps.
        """
        parent = self.job_around(peer)
        return parent if parent and not parent.ended else None

    def job_around(self, peer: Peer) -> Entry | None:
        """Like `parent_of`, but the job may have ended since the client first asked."""
        if "parent" not in peer.memo:
            peer.memo["parent"] = self._job_above(peer.pid)
        entry: Entry | None = peer.memo["parent"]
        return entry

    def _job_above(self, pid: int) -> Entry | None:
        runners = self._jobs.runners.by_name.values()
        busy = {runner.seat.pid: runner.entry for runner in runners if runner.entry}
        try:
            while busy and pid > 1 and pid not in busy:
                pid = psutil.Process(pid).ppid()
        except psutil.Error:
            return None
        return busy.get(pid)

    def repeated(self, key: str | None) -> Entry | None:
        """The job that was queued with this key before, if any."""
        return self._jobs.table.with_key(plain_name("key", key)) if key else None

    def prepare(
        self,
        options: JobOptions[Any],
        argv: list[str],
        *,
        destination: Destination = HEADLESS,
        parent: Entry | None = None,
        title: str | None = None,
        stdin: bytes | None = None,
        environment: str | None = None,
        origin: Origin = "user",
        owner: str | None = None,
        driver: str | None = None,
        payload: dict[str, Any] | None = None,
        agent: str | None = None,
        delegation: Delegation | None = None,
        like: Entry | None = None,
        caller: CallerProcess = NO_CALLER,
    ) -> Entry:
        """Make a job, or raise. Pass it to `Jobs.accept` or to `discard` in this same turn.

        `environment` names a stored one, to use in place of `options.env`. `like` is the job
        that this one retries.
        """
        jobs = self._jobs
        jobs.repair_state()
        jobs.journal.require_room()
        # A wave's or a rule's job has no client to tell, so it is accepted, and waits.
        if owner is None:
            jobs.require_installation()
        self._check(options, argv, parent)
        job = Job(
            id=jobs.table.last_id + 1,
            title=printable(title or _describe(argv), TITLE_CHARS),
            argv=argv,
            cwd=options.cwd or base_environment()["HOME"],
            terminal=destination.terminal,
            queue=options.queue,
            label=options.label,
            key=options.key,
            priority=options.priority,
            after=list(dict.fromkeys(options.after)),
            parent=parent.job.id if parent else None,
            origin=_inherited(origin, parent),
            timeout=options.timeout or None,
            retries=options.retries,
            keep=options.keep,
            notify=options.notify,
            queued_at=now_ms(),
            agent=agent,
            delegation=delegation,
        )
        plan = Plan(
            environment="",
            has_explicit_variables=bool(options.set_env),
            umask=options.umask,
            limits=caller.limits,
            delay=options.delay,
            placement=destination.placement,
            terminal_named=destination.named,
            caller_pane=destination.caller_pane,
            tty=options.tty,
            quiet_for=options.quiet_for,
            ancestors=[parent.job.id, *parent.plan.ancestors] if parent else [],
            borrows=parent is not None,
            driver=driver,
            payload=payload or {},
            owner=owner,
        )
        plan.postpone_start(options.delay)
        entry = Entry(job, plan, session=caller.session)
        if like:
            for hooks in jobs.hooks:
                hooks.retrying(like, entry)
        for hooks in jobs.hooks:
            hooks.admit(entry)
        jobs.table.last_id = job.id
        try:
            jobs.files.prepare(job.id)
            if environment:
                jobs.environments.hold(environment)
            else:
                variables = job_environment(options.env, options.set_env)
                check_variables(variables)
                environment = jobs.environments.store(variables, durable=False)
        except OSError as error:
            raise jobs.journal.refusal(error) from None
        plan.environment = environment
        if options.set_env:
            self._store_explicit_variables(entry, options.set_env)
        if stdin is not None:
            self.give_input(entry, stdin)
        return entry

    def _store_explicit_variables(self, entry: Entry, variables: Mapping[str, str]) -> None:
        path = self._jobs.files.get_variables_path(entry.job.id)
        try:
            create_file(path, codec.encode(variables))
            sync_path(path)
            sync_path(os.path.dirname(path))
        except OSError as error:
            self.discard(entry)
            raise self._jobs.journal.refusal(error) from None

    def give_input(self, entry: Entry, content: bytes | str) -> None:
        """Give a prepared job its stdin: bytes, or a synced file in the state folder to link.

        The job is discarded if that fails.
        """
        path = self._jobs.files.stdin(entry.job.id)
        try:
            if isinstance(content, str):
                os.link(content, path)
            else:
                self.check_input_size(len(content))
                with open(path, "wb") as file:
                    file.write(content)
                sync_path(path)
            sync_path(os.path.dirname(path))
            entry.plan.stdin, entry.plan.stored_bytes = "complete", os.path.getsize(path)
        except (OSError, WavedError) as error:
            self.discard(entry)
            if isinstance(error, OSError):
                raise self._jobs.journal.refusal(error) from None
            raise

    def check_input_size(self, size: int) -> None:
        limit = self._jobs.config.max_input
        if size > limit:
            message = f"a job's input may hold {format_size(limit)} (`max_input` under [jobs])"
            raise WavedError("too_large", message)

    def discard(self, entry: Entry) -> None:
        self._jobs.environments.release(entry.plan.environment)
        remove_file(self._jobs.files.stdin(entry.job.id))
        remove_file(self._jobs.files.get_variables_path(entry.job.id))

    def _check(self, options: JobOptions[Any], argv: list[str], parent: Entry | None) -> None:
        jobs, limits = self._jobs, self._jobs.config
        for field, name in (("queue", options.queue), ("label", options.label)):
            plain_name(field, name or "")
        if self.repeated(options.key):
            raise WavedError("conflict", f"a job with the key {options.key!r} exists")
        if b"\0" in as_bytes("argv or cwd", "".join([*argv, options.cwd or ""])):
            raise WavedError("bad_request", "argv and cwd cannot hold a NUL character")
        if not argv[0]:
            raise WavedError("bad_request", "the program's name is empty")
        if options.cwd is not None and not options.cwd.startswith("/"):
            raise WavedError("bad_request", f"cwd must be an absolute path, not {options.cwd!r}")
        if options.quiet_for is not None and not options.tty:
            raise WavedError("bad_request", "--quiet-for needs --tty")
        if len(jobs.table.live) >= limits.max_queued:
            raise WavedError("limit", f"{limits.max_queued} jobs are waiting (`max_queued`)")
        for dependency in options.after:
            jobs.table.get(dependency)
        if parent:
            self._check_family(parent)

    def _check_family(self, parent: Entry) -> None:
        limits, lineage = self._jobs.config, [parent.job.id, *parent.plan.ancestors]
        if parent.plan.cancel_reason or parent.job.state in ("cancelled", "timed_out"):
            raise WavedError("denied", f"job {parent.job.id} is cancelled, so it can queue no more")
        if len(lineage) > limits.max_depth:
            raise WavedError("limit", f"jobs may nest {limits.max_depth} deep (`max_depth`)")
        root = self._jobs.table.find(lineage[-1])
        if root and root.plan.descendants >= limits.max_descendants:
            message = f"job {root.job.id} may have {limits.max_descendants} jobs below it"
            raise WavedError("limit", f"{message} (`max_descendants`)")


def plain_name(field: str, name: str) -> str:
    try:
        name.encode()
    except UnicodeError:
        raise WavedError("bad_request", f"{field} must be UTF-8: {printable(name)}") from None
    return name


def as_bytes(field: str, text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeError:
        message = f"{field} holds a lone surrogate; only \\udc80 to \\udcff stand for bytes"
        raise WavedError("bad_request", message) from None


def check_variables(variables: Mapping[str, str]) -> None:
    """Values are never quoted in these errors: they may be secrets."""
    names = "".join(variables)
    if "" in variables or "=" in names or "\0" in names:
        raise WavedError("bad_request", "a variable's name is empty, or holds `=` or NUL")
    if b"\0" in as_bytes("env", names + "".join(variables.values())):
        raise WavedError("bad_request", "a variable's value holds a NUL character")


def _inherited(origin: Origin, parent: Entry | None) -> Origin:
    """Nothing below a rule's job stops being the rule's, or rules could feed themselves."""
    if parent and (origin == "user" or parent.job.origin == "rule"):
        return parent.job.origin
    return origin


def _describe(argv: list[str]) -> str:
    if len(argv) == 3 and argv[:2] == ["/bin/sh", "-c"]:
        return argv[2]
    return shlex.join(argument[:TITLE_CHARS] for argument in argv[:TITLE_CHARS])
