"""What the machine asks to have done. A `place` is an index into the wave's tasks."""

from msgspec import Struct


class AskPlanner(Struct):
    budget: float | None


class WeighAnswer(Struct):
    """Pass the conversation's answer to `answered`."""

    text: str


class StartTask(Struct):
    place: int
    budget: float | None


class ApplyTask(Struct):
    place: int


class CheckProtected(Struct):
    pass


class RunVerify(Struct):
    pass


class Finish(Struct):
    pass


Action = AskPlanner | WeighAnswer | StartTask | ApplyTask | CheckProtected | RunVerify | Finish
