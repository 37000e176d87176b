"""Logs whose step is an epoch: a header, a line that is redrawn, and its final frame."""

from seatrial.analysis.logs.fields import Format, Step, compiled, extractor


class ByEpoch:
    """Evaluation draws the same frames as training, so only the first final frame after a header counts."""

    def __init__(self, format: Format) -> None:
        self._final = compiled(format.line).search
        self._header = compiled(format.epoch or "").search
        self._extract = extractor(format.fields)
        self._epoch: str | None = None
        self._is_open = False
        # A run of one epoch prints no header. If a header follows, this was an evaluation before training.
        self._headless: Step | None = None

    def feed(self, line: str) -> Step | None:
        if header := self._header(line):
            self._is_open |= header[1] != self._epoch
            self._epoch, self._headless = header[1], None
            return None
        # Backspaces at its end belong to the frame that replaced it.
        if line.endswith("\b") or not self._final(line) or not (values := self._extract(line)):
            return None
        if self._is_open:
            self._is_open = False
            return Step(values)
        if self._epoch is None:
            self._headless = self._headless or Step(values)
        return None

    def finish(self) -> Step | None:
        step, self._headless = self._headless, None
        return step
