"""All the words that waved itself says to an agent."""


def join(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def earlier_answer(job: int, answer: str) -> str:
    return f'This is the answer of job {job}:\n<answer job="{job}">\n{answer.rstrip()}\n</answer>'


def in_a_copy(source: str, copy: str) -> str:
    return (
        f"You work in {copy}, a copy of {source}. Wherever the task names a path in the original, "
        "use the same path in the copy, and leave the original as it is."
    )


def will_verify(command: str) -> str:
    return (
        "When you have finished, your work is checked with the command below, which must exit 0. "
        f"You may run it yourself, exactly as written.\n<command>\n{command}\n</command>"
    )


def verification_failed(command: str, exit_code: int, output: str) -> str:
    return (
        f"The work was checked with the command below, and it failed with exit code {exit_code}. "
        "Fix the cause without weakening the check, then give your whole answer again.\n"
        f"<command>\n{command}\n</command>\n<output>\n{output.rstrip()}\n</output>"
    )


def carry_on(setback: str | None) -> str:
    why = f" ({setback})" if setback else ""
    return (
        f"Your work on the task above stopped before it was finished{why}. Check what is already "
        "done, do not repeat it, finish the rest, and give your whole answer."
    )
