"""As much of a terminal's screen as shells and runners need."""

import codecs
import re

COLS, ROWS, HISTORY = 120, 40, 5000

_TOKEN = re.compile(
    r"\x1b\](?P<osc>[^\x07\x1b]*)(?:\x07|\x1b\\)"
    r"|\x1b\[(?P<arguments>[0-?]*)[ -/]*(?P<final>[@-~])"
    r"|\x1b[ -/]+[0-~]|\x1b[^\[\] -/]"
    r"|(?P<control>[\x00-\x1a\x1c-\x1f])"
    r"|(?P<text>[^\x00-\x1f]+)"
)


class Screen:
    def __init__(self):
        self.rows = [""] * ROWS
        self.history = []
        self.x = self.y = 0
        self.alternate = False
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._held = ""

    def feed(self, data):
        """Yields the text of each OSC."""
        text, position = self._held + self._decoder.decode(data), 0
        while position < len(text):
            token = _TOKEN.match(text, position)
            if token is None:
                if "\x1b" not in text[position + 1 : -1]:
                    break
                position += 1
                continue
            position = token.end()
            if token["osc"]:
                yield token["osc"]
            elif token["text"]:
                self._print(token["text"])
            elif token["control"]:
                self._control(token["control"])
            elif token["final"]:
                self._sequence(token["final"], token["arguments"])
        self._held = text[position:]

    def text(self, history):
        lines = (self.history[-history:] if history else []) + self.rows
        return "".join(line.rstrip(" ") + "\n" for line in lines)

    def _print(self, text):
        while text:
            if self.x == COLS:
                self.x = 0
                self._control("\n")
            part, text = text[: COLS - self.x], text[COLS - self.x :]
            row = self.rows[self.y].ljust(self.x)
            self.rows[self.y] = row[: self.x] + part + row[self.x + len(part) :]
            self.x += len(part)

    def _control(self, char):
        if char == "\n" and self.y == ROWS - 1:
            gone, self.rows = self.rows[0], [*self.rows[1:], ""]
            if not self.alternate:
                self.history.append(gone)
                del self.history[:-HISTORY]
        elif char == "\n":
            self.y += 1
        moves = {"\r": 0, "\b": max(self.x - 1, 0), "\t": min(self.x // 8 * 8 + 8, COLS - 1)}
        self.x = moves.get(char, self.x)

    def _sequence(self, final, arguments):
        numbers = [int(n) for n in re.findall(r"\d+", arguments)]
        count = numbers[0] if numbers else 1
        if arguments == "?1049":
            self.alternate, self.rows = final == "h", [""] * ROWS
        elif final in "KJ":
            self.rows[self.y] = self.rows[self.y][: 0 if count == 2 else self.x]
            if final == "J":
                kept = 0 if count == 2 else self.y + 1
                self.rows[kept:] = [""] * (ROWS - kept)
        elif final in "ABCDH":
            x, y = {
                "A": (self.x, self.y - count),
                "B": (self.x, self.y + count),
                "C": (self.x + count, self.y),
                "D": (self.x - count, self.y),
                "H": (numbers[1] - 1 if len(numbers) > 1 else 0, count - 1),
            }[final]
            self.x, self.y = min(max(x, 0), COLS - 1), min(max(y, 0), ROWS - 1)
