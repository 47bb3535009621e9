"""A delegation's part in the life of its job."""

import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from waved.agents.task import REPORT_KEY, Progress, Report, Usage
from waved.delegation import bounds
from waved.delegation.answers import answer_path, read_answer
from waved.delegation.budgets import Budgets
from waved.delegation.conversations import Conversations
from waved.delegation.payload import ACCOUNT, PROGRESS, SEES_KEY, TASK, Account
from waved.delegation.settings import DelegationSettings
from waved.delegation.usage_limits import UsageLimits
from waved.jobs.hooks import JobHooks, Requeue
from waved.jobs.jobs import Jobs
from waved.jobs.model import Entry
from waved_protocol.errors import WavedError
from waved_protocol.messages.delegation_record import Delegation, Tokens, Verification
from waved_protocol.messages.jobs import Job

STORED_ANSWER_BYTES = 500
SHOWN_ANSWER_BYTES = 4 * 1024 * 1024
MAX_FRUITLESS_HOLDS = 100
INTERRUPTED = ("cancelled", "timed_out", "lost")


class DelegationHooks(JobHooks):
    def __init__(
        self,
        jobs: Jobs,
        budgets: Budgets,
        limits: UsageLimits,
        conversations: Conversations,
        settings: Callable[[], DelegationSettings],
    ) -> None:
        self._jobs = jobs
        self._budgets = budgets
        self._limits = limits
        self._conversations = conversations
        self._settings = settings

    def admit(self, entry: Entry) -> None:
        job = entry.job
        parent = self._jobs.table.find(job.parent) if job.parent else None
        if parent and not job.delegation:
            shell = len(job.argv) == 3 and job.argv[:2] == ["/bin/sh", "-c"]
            text = job.argv[2] if shell else shlex.join(job.argv)
            bounds.check_command(text, parent, self._budgets)
        if job.delegation:
            bounds.check(TASK.of(entry), ACCOUNT.of(entry).budget, job.queue, parent, self._budgets)
            job.delegation.budget = self._budgets.remaining(entry)
            self._join_conversation(entry, job.delegation)

    def _join_conversation(self, entry: Entry, delegation: Delegation) -> None:
        """Possible once the job to resume has ended."""
        if not delegation.resumes or delegation.conversation:
            return
        earlier = self._jobs.table.find(delegation.resumes)
        if earlier and earlier.ended and earlier.job.delegation:
            delegation.conversation = earlier.job.delegation.conversation
            counted = PROGRESS.of(earlier).counted
            PROGRESS.put(entry, Progress(conversation=delegation.conversation, counted=counted))
            ACCOUNT.update(entry, shares_conversation=True)

    def hold(self, entry: Entry) -> str | None:
        delegation = entry.job.delegation
        if not delegation:
            return None
        if limited := self._limits.explain(entry.job.agent or ""):
            return limited
        self._join_conversation(entry, delegation)
        if delegation.conversation and (other := self.speaking_in(delegation.conversation)):
            return f"job {other} is in the same conversation"
        return self._budgets.set_aside(entry)

    def speaking_in(self, conversation: str) -> int | None:
        for entry in self._jobs.active():
            if entry.job.delegation and entry.job.delegation.conversation == conversation:
                return entry.job.id
        return None

    def dispatching(self, entry: Entry) -> None:
        job, jobs = entry.job, self._jobs
        if not job.delegation:
            return
        progress = PROGRESS.of(entry)
        _drop_unused_conversation(progress, job.delegation)
        if progress.conversation and ACCOUNT.of(entry).shares_conversation:
            progress.counted = self._conversations.counted(progress.conversation, progress.counted)
        seen = filter(None, map(jobs.table.find, entry.plan.payload.get(SEES_KEY, ())))
        progress.answers = [
            (each.job.id, answer_path(jobs, each)) for each in seen if each.job.stdout_bytes
        ]
        PROGRESS.put(entry, progress)
        job.delegation.conversation = progress.conversation
        if not entry.plan.tty:
            job.delegation.raw_path = f"{jobs.files.stem(job.id, job.attempt)}.raw"

    def reported(self, entry: Entry, report: dict[str, Any]) -> None:
        job, delegation = entry.job, entry.job.delegation
        if not delegation or REPORT_KEY not in report:
            return
        told, account = _report(report), ACCOUNT.of(entry)
        used = account.earlier.plus(told.used)
        if used.cost and used.cost != job.cost:
            self._budgets.charge(entry, used.cost - (job.cost or 0))
        job.cost = used.cost
        delegation.tokens = used.tokens if used.tokens != Tokens() else None
        delegation.conversation = told.conversation
        delegation.refusals = told.refusals or delegation.refusals
        delegation.verification = told.verification or delegation.verification
        # Kept at once, so that `retry` can continue even after a power cut took the report.
        before = PROGRESS.of(entry)
        now = replace(
            before, conversation=told.conversation, counted=told.counted, began=told.began
        )
        if now != before or told.folder != account.folder:
            PROGRESS.put(entry, now)
            ACCOUNT.update(entry, folder=told.folder)
            if told.conversation and account.shares_conversation:
                self._conversations.count(told.conversation, told.counted)
            self._jobs.table.save(entry)

    def attempt_ended(self, entry: Entry, report: dict[str, Any]) -> Requeue | None:
        job, outcome = entry.job, entry.outcome
        if not job.delegation or not outcome:
            return None
        told, account = _report(report), ACCOUNT.of(entry)
        with suppress(OSError):
            entry.plan.stored_bytes += os.path.getsize(job.delegation.raw_path or "")
        account.earlier = account.earlier.plus(told.used)
        account.holds = account.holds + 1 if told.limit and not told.used.tokens.output else 0
        ACCOUNT.put(entry, account)
        PROGRESS.update(entry, setback=outcome.reason, interrupted=False)
        if outcome.ending != "failed":
            return None
        if told.limit:
            return self._wait_out(job.agent or "", told, account.holds)
        if told.capped and (told.used.cost or 0) >= (PROGRESS.of(entry).cap or float("inf")):
            return self._renew_cap(entry)
        return None

    def _wait_out(self, agent: str, told: Report, holds: int) -> Requeue | None:
        assert told.limit
        guess = self._settings().limit_wait * 2 ** max(holds - 1, 0)
        self._limits.reached(agent, told.limit, told.time_zone, guess)
        if holds > MAX_FRUITLESS_HOLDS:
            return None
        return Requeue(self._limits.explain(agent) or told.limit.message)

    def _renew_cap(self, entry: Entry) -> Requeue | None:
        remaining = self._budgets.remaining(entry)
        if remaining is not None and remaining <= 0:
            # More attempts could only fail in the same way.
            entry.plan.failures = entry.job.retries
            return None
        PROGRESS.update(entry, setback="a pause")
        return Requeue(
            self._budgets.explain_spent(entry.job.queue) or "taking a further share of the budget"
        )

    def finished(self, entry: Entry) -> None:
        if entry.job.delegation and entry.job.stdout_bytes:
            self._fill_answer(entry, entry.job.delegation, STORED_ANSWER_BYTES)

    def detail(self, entry: Entry, record: Job) -> Job:
        if not (record.delegation and record.delegation.answer_cut):
            return record
        whole = replace(record.delegation)
        self._fill_answer(entry, whole, SHOWN_ANSWER_BYTES)
        return replace(record, delegation=whole)

    def _fill_answer(self, entry: Entry, delegation: Delegation, limit: int) -> None:
        text = read_answer(self._jobs, entry, limit)
        delegation.answer_cut = entry.job.stdout_bytes > limit
        # A cut may fall inside a character.
        delegation.answer = text.removesuffix("\ufffd" if delegation.answer_cut else "\n")

    def retrying(self, old: Entry, new: Entry) -> None:
        previous = old.job.delegation
        if not previous:
            return
        progress = PROGRESS.of(old)
        if old.job.state == "succeeded":
            progress.began = progress.setback = None
        progress.interrupted = old.job.state in INTERRUPTED
        _drop_unused_conversation(progress, previous)
        PROGRESS.put(new, progress)
        shares = bool(progress.conversation)
        ACCOUNT.put(new, Account(budget=ACCOUNT.of(old).budget, shares_conversation=shares))
        verify = TASK.of(old).verify
        new.job.delegation = Delegation(
            access=previous.access,
            access_enforced=previous.access_enforced,
            model=previous.model,
            heuristic=previous.heuristic,
            conversation=progress.conversation,
            resumes=previous.resumes,
            verification=Verification(command=verify) if verify else None,
        )
        if previous.resumes and not shares:
            new.job.delegation.resumes = self._latest_retry(old, previous.resumes)
        if SEES_KEY in new.plan.payload and not (shares and progress.began):
            seen = new.plan.payload[SEES_KEY]
            new.plan.payload[SEES_KEY] = [self._latest_retry(old, job) for job in seen]

    def _latest_retry(self, retried: Entry, needed: int) -> int:
        found = self._jobs.table.find(needed)
        if not found:
            message = f"job {retried.job.id} builds on job {needed}, which has been removed"
            raise WavedError("conflict", f"{message}; delegate the task again")
        return self._jobs.table.latest_retry(found).job.id


def _drop_unused_conversation(progress: Progress, delegation: Delegation) -> None:
    if not (progress.began or progress.interrupted or delegation.resumes):
        progress.conversation, progress.counted = None, Usage()


def _report(report: dict[str, Any]) -> Report:
    return msgspec.convert(report.get(REPORT_KEY, {}), Report)
