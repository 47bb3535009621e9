"""Checks a command's output against the screen, since traa.sh skips output without saying so."""

from waved.terminals.tracker import LastCommand
from waved_protocol.traash.payloads import PaneView

# Output is skipped when a pane prints while the server is reading it, which takes a steady stream.
_SMALL_OUTPUT = 1024
_ANCHOR_LINES = 3


def may_have_holes(command: LastCommand) -> bool:
    return not command.complete or len(command.text) > _SMALL_OUTPUT


def _squeezed(text: str) -> str:
    return "".join(text.split())


def checked_text(command: LastCommand, view: PaneView, prompt_lines: int) -> str | None:
    """The whole output, or `None` if `view` cannot show that it is whole.

    `prompt_lines` is how many lines the shell has printed since the command ended.
    """
    rows = view.text.split("\n")[:-1]
    end = len(rows) - view.rows + view.cursor.y - prompt_lines + command.running
    shown = _unwrapped(rows[: max(end, 0)], view.cols)
    *captured, unended = command.text.split("\n")
    # bash prints its prompt right after a last line that has no newline; zsh and fish add a sign.
    before_prompt = unended if "".join(rows[end:]).startswith(unended) else ""
    whole = _squeezed(command.text)
    anchor = list(map(_squeezed, captured[:_ANCHOR_LINES]))
    squeezed = list(map(_squeezed, shown))
    for start in range(len(shown) - len(captured), 0, -1):
        if anchor and squeezed[start : start + len(anchor)] == anchor:
            # Output that repeats itself matches further down than where it began.
            if squeezed[start - 1] in anchor:
                continue
            text = "".join(f"{line}\n" for line in shown[start:]) + before_prompt
            seen = _squeezed(text)
            return command.text if whole in (seen, seen[:-1] if unended else seen) else text
    return None


def _unwrapped(rows: list[str], cols: int) -> list[str]:
    lines: list[str] = []
    wrapped = False
    for row in rows:
        if wrapped:
            lines[-1] += row
        else:
            lines.append(row)
        wrapped = len(row) >= cols
    return lines
