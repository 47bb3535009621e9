"""Opens a pane in an existing session. Actions apply to the focus, and report nothing back."""

from waved.terminals.base import Placement
from waved.terminals.traash.session import Session
from waved_protocol.errors import WavedError
from waved_protocol.traash import frames
from waved_protocol.traash.payloads import State

_SPLITS = {None: "split-v", "right": "split-v", "down": "split-h"}


def tab_id(window: int | None) -> str | None:
    return None if window is None else f"@{window}"


def window_id(tab: str) -> int:
    return int(tab.removeprefix("@"))


def check_placement(where: Placement) -> None:
    if where.size is not None:
        raise WavedError("unsupported", "traa.sh cannot size a pane: it splits in halves")
    if where.position not in _SPLITS:
        raise WavedError("unsupported", "traa.sh can split only to the right and down")


async def act(session: Session, action: str, number: int | None = None, times: int = 1) -> State:
    """The active window after `action`. Only the looking is repeated if its answer is lost."""
    session.send(frames.action(action, number) * times)
    return await session.look()


async def go_to_window(session: Session, window: int) -> State:
    state = await session.look()
    if state.window.id != window:
        state = await act(session, "goto-window", window)
    if state.window.id != window:
        raise WavedError("not_found", f"session {session.name!r} has no tab {tab_id(window)}")
    return state


async def open_pane(session: Session, where: Placement) -> int:
    """Split as placed, or open a window. Returns only a pane that this very call has made."""
    if where.tab is None and where.target is None:
        action, before = "new-window", await session.look()
    else:
        action = _SPLITS[where.position]
        before = await (
            go_to_window(session, window_id(where.tab)) if where.tab else session.look()
        )
        if where.target is not None:
            await focus(session, before, int(where.target))
    highest = session.saved.layout.highest_pane
    after = await act(session, action)
    while after.window == before.window and len(after.panes) == len(before.panes):
        after = await session.look()
    new = [view.id for view in after.panes if view.id > highest]
    if action == "new-window":
        as_expected = after.window != before.window and len(after.panes) == 1
    else:
        as_expected = after.window == before.window
    if len(new) != 1 or not as_expected:
        message = f"session {session.name!r} was rearranged meanwhile, so nothing was typed there"
        raise WavedError("unavailable", message)
    return new[0]


async def focus(session: Session, state: State, target: int) -> None:
    order = [view.id for view in state.panes]
    if order == [target]:
        return
    if target in order:
        # Only a snapshot tells which pane has the focus, and only an action brings one.
        await act(session, "next-pane")
        for window in session.last_snapshot.windows:
            if window.id == state.window.id:
                steps = (order.index(target) + 1 - window.active_position) % len(order)
                await act(session, "next-pane", times=steps)
                return
        await act(session, "next-pane", times=len(order) - 1)  # Back to where it was.
    message = (
        f"traa.sh does not tell enough of session {session.name!r} to put the focus on pane "
        f"{target}; move it there with the actions `goto-window` and `next-pane`"
    )
    raise WavedError("unsupported", message)
