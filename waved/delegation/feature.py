"""Delegation on the socket, in the configuration and in `status`."""

import asyncio
from collections.abc import AsyncIterator, Callable
from itertools import product
from typing import Any

from msgspec.structs import asdict

from waved.agents.base import Turn
from waved.agents.catalog import agent_for
from waved.agents.task import Options
from waved.core.environment import base_environment, job_environment
from waved.daemon.feature import Provisional, handles
from waved.daemon.peer import Peer
from waved.delegation import bounds
from waved.delegation.payload import ACCOUNT, TASK
from waved.delegation.service import Delegations
from waved.delegation.settings import known_agents
from waved.jobs.caller import inspect_caller
from waved.jobs.model import Entry
from waved.terminals.base import Caller
from waved.terminals.registry import Destination
from waved.worktrees.planning import seed
from waved_protocol.errors import WavedError
from waved_protocol.messages.base import Done
from waved_protocol.messages.delegation import (
    MAX_BATCH_JOBS,
    AgentList,
    Attach,
    Attachment,
    Delegate,
    DelegateMany,
    LiftLimit,
    ListAgents,
)
from waved_protocol.messages.jobs import Job, JobList

JOBS_PER_TURN = 16


async def _paced(requests: list[Delegate]) -> AsyncIterator[Delegate]:
    """Each job syncs its prompt to disk, so a long batch lets other clients in between."""
    for number, request in enumerate(requests):
        if number and not number % JOBS_PER_TURN:
            await asyncio.sleep(0)
        yield request


class DelegationRequests(Delegations):
    @classmethod
    def check(cls, sections: dict[str, Any]) -> None:
        known = known_agents(sections["agents"])
        if (default := sections["delegation"].agent) not in known:
            choices = ", ".join(known)
            raise ValueError(f"delegation.agent: there is no agent {default!r}; use {choices}")
        for name in sections["agents"]:
            if not name or "," in name or not name.isprintable():
                raise ValueError(f"agents: {name!r} is no name; use plain text without a comma")

    async def start(self) -> None:
        self._limits.watch()

    def tidy(self) -> None:
        self._budgets.forget_old_days()
        self._conversations.forget_older_than(2 * self._jobs.config.keep_for)

    def status(self) -> object:
        queues = [name for name, queue in self.daemon.config.queues.items() if queue.daily_budget]
        return {
            "limits": {
                agent: {"until": hold.until, "message": hold.message}
                for agent, hold in self._limits.holds.items()
            },
            "daily_budgets": {
                name: {
                    "budget": self.daemon.config.queues[name].daily_budget,
                    "spent": round(self._budgets.spent_today(name), 6),
                }
                for name in queues
            },
        }

    def notices(self) -> list[str]:
        limits = map(self._limits.explain, self._limits.holds)
        budgets = map(self._budgets.explain_spent, self.daemon.config.queues)
        return list(filter(None, [*limits, *budgets]))

    @handles(Delegate)
    async def delegate(self, request: Delegate, peer: Peer) -> Provisional:
        return await self._queue_all([request], peer, lambda records: records[0])

    @handles(DelegateMany)
    async def delegate_many(self, request: DelegateMany, peer: Peer) -> Provisional:
        shared = asdict(request)
        del shared["agents"], shared["prompts"]
        agents = request.agents or [self.default_agent]
        if (job_count := len(request.prompts) * len(agents)) > MAX_BATCH_JOBS:
            raise WavedError(
                "limit",
                f"a batch of {job_count} jobs exceeds the limit of {MAX_BATCH_JOBS} jobs in one "
                "request; split the prompts, or the lines of --each, over several requests",
            )
        requests = []
        for number, (prompt, agent) in enumerate(product(request.prompts, agents), 1):
            shared["key"] = request.key and f"{request.key}/{number}"
            requests.append(Delegate(agent=agent, prompt=prompt, **shared))
        return await self._queue_all(requests, peer, lambda records: JobList(records, False))

    async def _queue_all(
        self, requests: list[Delegate], peer: Peer, reply: Callable[[list[Job]], object]
    ) -> Provisional:
        """None is queued until all have been checked. They differ only in agent, prompt and key."""
        jobs = self._jobs
        parent, process = jobs.admission.parent_of(peer), inspect_caller(peer.pid)
        fresh = [self.settle(each, parent) for each in requests if not self._repeated(each)]
        destinations: dict[bool, Destination] = {}
        async for each in _paced(fresh):
            if len(fresh) > 1:
                self.check_request(each, parent=parent)
            if each.tty not in destinations:
                destinations[each.tty] = await self.daemon.terminals.destination(
                    Caller(peer.pid, each.env or {}), each, parent.job if parent else None
                )
        start = await self._worktree_seed(fresh[0]) if fresh else None
        queued: list[Entry] = []

        def undo() -> None:
            for entry in reversed(queued):
                if entry.stored:
                    jobs.cancel(entry, "the rest of its batch could not be queued")
                else:
                    jobs.withdraw(entry)

        try:
            async for each in _paced(fresh):
                if not self._repeated(each):
                    where = destinations[each.tty]
                    queued.append(
                        self.queue(
                            each, destination=where, parent=parent, seed=start, caller=process
                        )
                    )
        except WavedError:
            undo()
            raise
        entries = filter(None, map(self._repeated, requests)) if requests[0].key else queued
        records = [jobs.record(entry) for entry in entries]
        return Provisional(lambda: reply(records), undo)

    def _repeated(self, request: Delegate) -> Entry | None:
        return self._jobs.admission.repeated(request.key)

    async def _worktree_seed(self, request: Delegate) -> dict[str, str] | None:
        if not request.worktree or self.resumed_worktree(request) is not None:
            return None
        env = job_environment(request.env, request.set_env)
        cwd = request.cwd or base_environment()["HOME"]
        return await seed(cwd, env, request.umask, waits=bool(request.after))

    @handles(ListAgents, writes=False)
    def list_agents(self, request: ListAgents, peer: Peer) -> AgentList:
        return AgentList(self.agents(request.path))

    @handles(LiftLimit)
    def lift_limit(self, request: LiftLimit, peer: Peer) -> Done:
        if request.agent not in self._limits.holds:
            raise WavedError("not_found", f"no limit holds the jobs of {request.agent}")
        self._limits.lift(request.agent)
        return Done()

    @handles(Attach, writes=False)
    def attach(self, request: Attach, peer: Peer) -> Attachment:
        entry = self._jobs.table.get(request.job)
        job = entry.job
        conversation = job.delegation.conversation if job.delegation else None
        if job.delegation and not entry.ended:
            mend = f"watch it with `wavectl logs -f {job.id}`, or cancel it first"
            raise WavedError("conflict", f"job {job.id} is {job.state}; {mend}")
        if not conversation:
            raise WavedError("unsupported", f"job {job.id} has no conversation to open")
        if other := self._hooks.speaking_in(conversation):
            raise WavedError("conflict", f"job {other} is continuing that conversation now")
        task = TASK.of(entry)
        # A person is there to approve more, so `full` is not carried over.
        options = Options(
            access=bounds.lower(task.options.access, "edit"), model=task.options.model
        )
        turn = Turn(options=options, conversation=conversation)
        launch = agent_for(task.agent).launch_interactive(turn)
        return Attachment(launch.argv, ACCOUNT.of(entry).folder or job.cwd, launch.env)


FEATURE = DelegationRequests
