"""The text that a program has drawn on its terminal, for jobs that end when it goes still."""

import os
from collections import deque

import pyte

SCROLLBACK_LINES = 10_000


class _Screen(pyte.Screen):
    def __init__(self, columns: int, lines: int) -> None:
        super().__init__(columns, lines)
        self.scrolled: deque[str] = deque(maxlen=SCROLLBACK_LINES)
        self.scrolls = 0

    def index(self) -> None:
        top, bottom = self.margins or (0, self.lines - 1)
        if self.cursor.y == bottom:
            self.scrolled.append(self.row(top))
            self.scrolls += 1
        super().index()

    def row(self, y: int) -> str:
        return "".join(self.buffer[y][x].data for x in range(self.columns)).rstrip()


class Screen:
    def __init__(self, size: os.terminal_size) -> None:
        self._screen = _Screen(size.columns, size.lines)
        self._stream = pyte.ByteStream(self._screen)
        self._look = self._current_look()

    def feed(self, data: bytes) -> bool:
        """Say whether the text changed: a redraw or a blinking cursor is not a change."""
        try:
            self._stream.feed(data)
        except TypeError:
            # pyte gives up the rest of a chunk on some private sequences, then carries on.
            return True
        before, self._look = self._look, self._current_look()
        return before != self._look

    def resize(self, size: os.terminal_size) -> None:
        self._screen.resize(size.lines, size.columns)

    def text(self) -> str:
        text = "\n".join([*self._screen.scrolled, *self._current_look()[1]]).strip("\n")
        return text and text + "\n"

    def _current_look(self) -> tuple[int, list[str]]:
        return self._screen.scrolls, [self._screen.row(y) for y in range(self._screen.lines)]
