"""A table that draws only the rows in view, so that its cost does not grow with its length.

Every cell goes through `printable` and becomes a plain segment: no markup or escape takes effect.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

from msgspec import Struct
from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.strip import Strip
from textual.widget import Widget

from waved_protocol.text import printable

Cell = str | tuple[str, str] | None
"""Text, or text and its style."""

FAR = 10**9
WHEEL_ROWS = 3


def key(keys: str, action: str, hint: str = "") -> Binding:
    """With priority, keys act in the order typed, even across a change of focus."""
    return Binding(keys, action, hint, show=bool(hint), priority=True)


class Column(Struct, frozen=True):
    title: str
    width: int = 0
    share: int = 0
    """Its part of the room that the fixed columns leave."""
    needs: int = 0
    """It is left out of a table that is narrower than this."""
    right: bool = False


class Target(Struct, frozen=True):
    """What the keys act on in a row."""

    job: int | None = None
    pane: str | None = None
    wave: int | None = None


class Rows:
    """The content of a table. A row is known by a key that stays the same while the row moves."""

    title: str
    columns: ClassVar[Sequence[Column]]
    nothing: ClassVar[str]
    newest_last: ClassVar[bool] = False

    def keys(self, words: list[str]) -> list[Any]:
        """Those that the filter's words leave."""
        raise NotImplementedError

    def cells(self, key: Any) -> Sequence[Cell]:
        raise NotImplementedError

    def target(self, key: Any) -> Target:
        raise NotImplementedError


class Table(Widget, can_focus=True):
    """With no row selected it shows its newest end. A selection stays on its row as that moves."""

    DEFAULT_CSS = """
    Table { border: round $foreground 30%; border-title-color: $foreground; height: 1fr; }
    Table:focus { border: round $accent; border-title-style: bold; }
    """
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        key("up,k", "move(-1)"),
        key("down,j", "move(1)"),
        key("pageup", "page(-1)"),
        key("pagedown", "page(1)"),
        key("home,g", f"jump({-FAR})"),
        key("end,G", f"jump({FAR})"),
    ]

    def __init__(self, rows: Rows, id: str) -> None:
        super().__init__(id=id)
        self.rows = rows
        self.filter = ""
        self.selected: Any = None
        self.keys: list[Any] = []
        self._place: int | None = None
        self._top = 0
        self._headed = any(column.title for column in rows.columns)
        self._lines: list[Strip] = []

    @property
    def _room(self) -> int:
        return max(1, self.size.height - self._headed)

    def update(self) -> None:
        """Read the rows again, and repaint the lines that have changed."""
        self.keys = keys = self.rows.keys(self.filter.lower().split())
        try:
            self._place = None if self.selected is None else keys.index(self.selected)
        except ValueError:
            self.selected = self._place = None
        last_top = max(0, len(keys) - self._room)
        if self._place is None:
            self._top = last_top if self.rows.newest_last else 0
        else:
            self._top = min(max(self._top, self._place - self._room + 1), self._place, last_top)
        self._label()
        if (lines := self._draw()) != self._lines:
            self._lines = lines
            self.refresh()

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else Strip.blank(self.size.width)
        return line.apply_style(self.rich_style)

    def select(self, place: int | None) -> None:
        inside = place is not None and self.keys
        self.selected = self.keys[min(max(place or 0, 0), len(self.keys) - 1)] if inside else None
        self.update()

    def action_move(self, step: int) -> None:
        outside = len(self.keys) if self.rows.newest_last else -1
        self.select((outside if self._place is None else self._place) + step)

    def action_page(self, step: int) -> None:
        self.action_move(step * self._room)

    def action_jump(self, place: int) -> None:
        self.select(None if place > 0 and self.rows.newest_last else place)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and offset.y >= self._headed:
            self.select(self._top + offset.y - self._headed)

    def on_mouse_scroll_down(self) -> None:
        self.action_move(WHEEL_ROWS)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-WHEEL_ROWS)

    def on_resize(self) -> None:
        self.update()

    def on_blur(self) -> None:
        self.call_later(self.update)

    def on_focus(self) -> None:
        self.call_later(self.update)

    def _label(self) -> None:
        title = self.rows.title + (f" /{self.filter}" if self.filter else "")
        position = "" if self._place is None else f"{self._place + 1:,} of "
        count = f"{position}{len(self.keys):,}" if len(self.keys) > self._room else ""
        self.border_title, self.border_subtitle = Text(printable(title)), Text(count)

    def _draw(self) -> list[Strip]:
        if not self.keys:
            nothing = (
                "Nothing matches; esc clears the filter." if self.filter else self.rows.nothing
            )
            return [Strip([Segment(_fit(nothing, self.size.width), Style(dim=True))])]
        widths = _widths(self.rows.columns, self.size.width)
        titles = [(column.title, "bold dim") for column in self.rows.columns]
        lines = [self._line(titles, widths, None)] if self._headed else []
        for place in range(self._top, min(len(self.keys), self._top + self._room)):
            mark = ("reverse" if self.has_focus else "underline") if place == self._place else None
            lines.append(self._line(self.rows.cells(self.keys[place]), widths, mark))
        return lines

    def _line(self, cells: Sequence[Cell], widths: list[int], mark: str | None) -> Strip:
        segments = []
        for cell, column, width in zip(cells, self.rows.columns, widths, strict=True):
            if width:
                text, style = cell if isinstance(cell, tuple) else (cell or "", "")
                shown = _fit(text, width, column.right)
                segments.append(Segment(f" {shown}", Style.parse(mark or style or "none")))
        return Strip(segments).adjust_cell_length(self.size.width)


def _widths(columns: Sequence[Column], total: int) -> list[int]:
    shown = [column for column in columns if column.needs <= total]
    spare = max(0, total - sum(column.width + 1 for column in shown))
    shares = sum(column.share for column in shown)
    return [
        column.width + spare * column.share // shares if column.needs <= total else 0
        for column in columns
    ]


def _fit(text: str, width: int, right: bool = False) -> str:
    text = printable(text[: 4 * width])
    if (length := cell_len(text)) > width:
        return set_cell_size(text, max(0, width - 1)) + "…"
    padding = " " * (width - length)
    return padding + text if right else text + padding
