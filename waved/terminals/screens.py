"""The results of reading a pane, made the same way for every terminal."""

from msgspec.structs import asdict, replace

from waved.terminals.tracker import LastCommand
from waved_protocol.errors import WavedError
from waved_protocol.messages.panes import CursorPosition, Pane, Screen


def screen_of(pane: Pane, text: str, cursor: CursorPosition | None = None) -> Screen:
    return Screen(**asdict(pane), text=text, cursor=cursor)


def command_screen(
    pane: Pane, command: LastCommand | None, cursor: CursorPosition | None = None
) -> Screen:
    if command is None:
        message = (
            f"no command has been seen in {pane.address}: none has run since the daemon began to "
            "watch it, or its shell needs `wavectl shell-init`"
        )
        raise WavedError("not_found", message)
    screen = screen_of(pane, command.text, cursor)
    return replace(screen, exit_code=command.exit_code, complete=command.complete)
