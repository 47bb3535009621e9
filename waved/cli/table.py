"""Lays rows out for a terminal. Rich's own table takes half a millisecond for each row."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

from waved.cli.output import STATE_STYLES, styled

GAP = "  "
NARROWEST_WRAP = 20


def table_lines(
    headers: Sequence[str], rows: Sequence[Sequence[str]], room: int, coloured: bool
) -> Iterator[str]:
    """Empty columns are left out, wide ones wrap, and those with no room go under their row."""
    used = [index for index, column in enumerate(zip(*rows, strict=False)) if any(column)]
    if not used:
        return
    table = [[row[index] for index in used] for row in (headers, *rows)]
    widths = _fit([max(map(cell_len, column)) for column in zip(*table, strict=True)], room)
    indent = " " * min(widths[0] + len(GAP), room // 4)
    for row in table if any(headers) else table[1:]:
        header = row is table[0]
        for pieces in zip_longest(*map(_wrap, row, widths, strict=False), fillvalue=""):
            cells = []
            for piece, width in zip(pieces, widths, strict=True):
                style = "bold" if header else STATE_STYLES.get(piece)
                shown = styled(piece, style) if coloured and style else piece
                cells.append(shown + " " * (width - cell_len(piece)))
            yield GAP.join(cells).rstrip()
        for cell in filter(None, row[len(widths) :]):
            for piece in _wrap(cell, room - len(indent)):
                yield indent + (styled(piece, "bold") if coloured and header else piece)


def _fit(wanted: list[int], room: int) -> list[int]:
    """The widths of as many leading columns as stay readable; the widest give way first."""
    for count in range(len(wanted), 0, -1):
        left, widths = room - len(GAP) * (count - 1), wanted[:count]
        if count == 1 or sum(min(width, NARROWEST_WRAP) for width in widths) <= left:
            break
    for done, index in enumerate(sorted(range(count), key=wanted.__getitem__)):
        widths[index] = min(wanted[index], left // (count - done))
        left -= widths[index]
    return widths


def _wrap(text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    pieces, start = [], 0
    while start < len(text):
        piece = chop_cells(text[start : start + width], width)[0] or text[start]
        if start + len(piece) < len(text) and " " in piece[1:]:
            piece = piece[: piece.rindex(" ") + 1]
        pieces.append(piece)
        start += len(piece)
    return pieces
