"""Turns the rows of a printed table into lines that name their numbers, by the table's header line."""

import re

from seatrial.timing.logs import names
from seatrial.timing.logs.numbers import NUMBER
from seatrial.timing.logs.shapes import NUMBERS

# A cell ends at a bar, a tab or two spaces. In a row, or a header that has none of these, one space ends it.
_WIDE_CELL = re.compile(r"[^\s|│┃]+(?: [^\s|│┃]+)*")
_CELL = re.compile(r"[^\s|│┃]+")
_VALUE = re.compile(rf"{NUMBER}(?:[/:]\d+)*(?:%|[a-zA-Z]{{1,3}}(?:/\w+)?)?|-+|n/a|N/A|\*", re.ASCII)
_COUNTER = re.compile(r"\b(?:e|ep|epoch|steps?|it|iters?|iterations?|batch|updates?|round|counter|episodes?)\b")
_PROSE = re.compile(r"\w (?:the|every|each|and|is|to|for|with|at) \w")
# A logger's prefix ends with its level and perhaps its name, or else with its time stamp.
_PREFIX = re.compile(
    r".{0,80}?\b(?:INFO|DEBUG)\b(?:[^|a-z]{0,18}\d:\d\d:\d\d[.,\d]* ?\]?|:[\w.]*:|\]?:?)(?: +[-|](?: [\w.:]+ -)?(?= ))?"
    r"|.{0,30}?\d:\d\d:\d\d[.,\d]*\]?:?(?: -(?= ))?|\[[-=\d% ]{4,20}\]"
)
_STAMP = re.compile(r"\d\d:\d\d:\d\d[.,\d]*")
_MAY_BE_HEADER = re.compile(r"loss|cost|\bcls\b|mse|nll|objective|epoch|iter|step")
_COMMAS = re.compile(r"[^\s,]+(?:,[^\s,]+)+")
_BAR = re.compile(r"(: +\d+%(?:\|| [━─╸]).*)")
_LIST = re.compile(rf"\[ *(?:{NUMBER}(?:,? +|,|(?=\])))*+\]", re.ASCII)
_MAX_HEADER_WIDTH = 400


class Header:
    """Remembers the last line that consists of the names of columns, with a counter first or beside a loss."""

    def __init__(self) -> None:
        self._columns: list[re.Match[str]] = []
        self._has_prefix = False

    def named(self, line: str) -> str:
        """Return a row of the table as `name: value | name: value`, and any other line as it is."""
        may_be_header = len(line) < _MAX_HEADER_WIDTH and (self._columns or _MAY_BE_HEADER.search(line.lower()))
        prefix = _PREFIX.match(line) if may_be_header or self._has_prefix else None
        text = line[prefix.end() :] if prefix else line
        # A header may be a comment, so that a plotting program skips it.
        text = re.sub(r"^( *)#", r"\1 ", text) if may_be_header else text
        # A CSV table may be printed, or saved under any name.
        text = text.replace(",", "|") if _COMMAS.fullmatch(text) else text
        if self._columns:
            # A row may be the title of a progress bar.
            cells, *bar = _BAR.split(text if self._has_prefix or not prefix else line, maxsplit=1)
            if row := self._named_row(cells):
                stamp = _STAMP.search(prefix[0]) if prefix and self._has_prefix else None
                return "".join([f"{stamp[0]} | " if stamp else "", row, *bar])
        if may_be_header and not NUMBERS.search(text) and not _PROSE.search(text) and names.words(text):
            wide = list(_WIDE_CELL.finditer(text))
            forms = (wide, list(_CELL.finditer(text)))
            found = next((one for one in forms if _has_loss_and_counter([name[0] for name in one])), None)
            if found := found or (wide if len(wide) > 2 and _COUNTER.fullmatch(names.words(wide[0][0])) else None):
                self._columns, self._has_prefix = found, prefix is not None
            # The rows that follow are another table's.
            elif len(wide) > 1:
                self._columns = []
        return line

    def _named_row(self, text: str) -> str | None:
        """Return a row with the name before each value, or None if the text is no row."""
        if (cells := _row(text)) and (columns := self._columns_of(cells)):
            return " | ".join(f"{name}: {cell[0]}" for name, cell in zip(columns, cells, strict=True))
        # A row may hold words and lists if it fills every column, and its counter and its loss are bare values.
        wide = _WIDE_CELL.findall(_LIST.sub(lambda cell: f" {' '.join(cell[0].split())} ", text))
        if len(wide) != len(self._columns) or "%|" in text:
            return None
        pairs = [pair for column, cell in zip(self._columns, wide, strict=True) for pair in _members(column[0], cell)]
        bare = [name for name, cell in pairs if _VALUE.fullmatch(cell)]
        if not _has_loss_and_counter(bare):
            return None
        return " | ".join(f"{name}: {cell}" if name in bare or NUMBERS.match(cell) else cell for name, cell in pairs)

    def _columns_of(self, cells: list[re.Match[str]]) -> list[str]:
        """Return the name of each cell, or nothing. In a row with empty cells, each has to stand under one name."""
        if len(cells) == len(self._columns):
            return [column[0] for column in self._columns]
        # Two names may stand only one space apart.
        if len(cells) == len(narrow := [name for column in self._columns for name in column[0].split()]):
            return narrow
        above = [
            [column[0] for column in self._columns if column.start() < cell.end() and cell.start() < column.end()]
            for cell in cells
        ]
        found = [columns[0] for columns in above if len(columns) == 1]
        return found if len(set(found)) == len(cells) and found[0] == self._columns[0][0] else []


def _members(name: str, cell: str) -> list[tuple[str, str]]:
    """Return a cell with its name. The members of a list, such as a loss's terms, each get a numbered name."""
    if not _LIST.fullmatch(cell):
        return [(name, cell)]
    values = cell.strip("[]").replace(",", " ").split()
    return [(f"{name}_{number}" if len(values) > 1 else name, value) for number, value in enumerate(values, 1)]


def _has_loss_and_counter(labels: list[str]) -> bool:
    """Return whether a loss and a counter are among the names of columns."""
    terms = sum(bool(re.fullmatch(names.TERM, names.words(label))) for label in labels)
    has_counter = any(_COUNTER.search(names.words(label)) for label in labels)
    return len(labels) > 1 and has_counter and (terms > 1 or any(map(names.is_loss, labels)))


def _row(line: str) -> list[re.Match[str]]:
    """Return the cells of a line that holds two or more values and nothing else, or nothing."""
    cells = []
    for cell in _CELL.finditer(line):
        if not _VALUE.fullmatch(cell[0]):
            return []
        cells.append(cell)
    return cells if len(cells) > 1 else []
