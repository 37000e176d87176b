"""Joins the lines of a log record that Rich's handler has wrapped at the width of its console."""

import re

_OPENING = re.compile(r"(?:\[[\d/: -]{8,20}\]| {10,22}) (?:INFO {5}|DEBUG {4})(?=\S)")
# The place of the logging call stands at the right edge of a record's first line.
_PLACE = re.compile(r" \S+\.py:\d+$")
# A line with so much padding had room for another word, so its record has ended.
_ROOM = " " * 24
_MAX_LENGTH = 2000


class WrappedRecord:
    """Holds back a record that fills its line, until a line shows where the record ends."""

    def __init__(self) -> None:
        self.held = ""
        self._indent = ""

    def feed(self, line: str) -> list[str]:
        """Take a line, and return the whole lines that are now known."""
        done = []
        if self.held and line.startswith(self._indent) and len(self.held) < _MAX_LENGTH:
            self.held += f" {line.strip()}"
        elif opening := _OPENING.match(line):
            line = _PLACE.sub("", line)
            done, self.held, self._indent = self.finish(), line.rstrip(), " " * opening.end()
        else:
            return [*self.finish(), line]
        return done + self.finish() if line.endswith(_ROOM) else done

    def finish(self) -> list[str]:
        """Return the record that is held back, if there is one."""
        held, self.held = self.held, ""
        return [held] if held else []
