"""What every request shares."""

from typing import Annotated, Any, get_args

from msgspec import Meta, Struct

# Bounded so that every accepted number fits SQLite's integers and the event loop's timers.
Id = Annotated[int, Meta(ge=0, le=2**53)]
Seconds = Annotated[float, Meta(ge=0, le=1e9)]


class Request[R](
    Struct,
    tag_field="op",
    kw_only=True,
    forbid_unknown_fields=True,
    omit_defaults=True,
):
    """A request whose result has type `R`. A subclass's `tag` is its `op`."""

    id: int | float | str | None = None


class Done(Struct):
    """The result of a request that has nothing to report."""


def result_type(request: type[Request[Any]]) -> Any:
    """The `R` that a request class was declared with."""
    for ancestor in request.__mro__:
        for base in vars(ancestor).get("__orig_bases__", ()):
            if arguments := get_args(base):
                return arguments[0]
    raise TypeError(f"{request.__name__} declares no result")
