"""Reads the series of metrics from one finished log file, in bounded memory."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from seatrial.host import logs
from seatrial.host.spool import Spool
from seatrial.model.errors import UsageError
from seatrial.timing.logs.bulk import Column, read_block
from seatrial.timing.logs.fields import STEP, Origin, Sample, why_missing
from seatrial.timing.logs.matches import captured
from seatrial.timing.logs.reader import Reader
from seatrial.timing.logs.tables import Table, is_table

# Spools are keyed by source and metric. The samples that a user's regex finds have None as their source.
_Spools = dict[tuple[str | None, str], Spool]
_Matches = Mapping[str, re.Pattern[str]]


class Log(NamedTuple):
    """A parsed log file: where its series came from, and the series by metric."""

    origin: Origin
    series: Mapping[str, Spool]


@contextmanager
def read_log(path: Path, matches: _Matches) -> Iterator[Log]:
    """Parse a log file and yield its series, which stay readable until the context ends.

    A regex in `matches` replaces the series of the same name. Raise UsageError where there is no series.
    """
    spools: _Spools = defaultdict(Spool)
    try:
        try:
            keys, origin = (_read_table if is_table(path) else _read_text)(path, matches, spools)
        except ValueError as error:
            raise UsageError(f"{path} {error}") from None
        series = {name: one for kept in (*keys, None) for (source, name), one in spools.items() if source == kept}
        for name, regex in matches.items():
            if (None, name) not in spools:
                raise UsageError(f"{path} has no line that matches {name}={regex.pattern}")
        if not series:
            raise UsageError(f"{path} {_why_no_series(path, origin)}")
        yield Log(origin, series)
    finally:
        for spool in spools.values():
            spool.close()


def _read_text(path: Path, matches: _Matches, spools: _Spools) -> tuple[list[str], Origin]:
    """Parse a text log into `spools`, and return the keys and the origin of its series."""
    if cause := logs.why_not_text(path):
        raise ValueError(cause)
    reader = Reader()
    is_empty = True
    for block in logs.blocks(path):
        # A pipe could not be checked beforehand.
        if is_empty and not path.is_file() and logs.is_binary(block):
            raise ValueError(logs.BINARY)
        is_empty = is_empty and block.isspace()
        _keep(read_block(reader, block), spools)
        _keep_matches(block.removesuffix("\n").split("\n") if matches else (), matches, spools)
    if is_empty:
        raise ValueError("is empty")
    _keep(reader.finish(), spools)
    return reader.formats, reader.origin or Origin("", {}, {})


def _read_table(path: Path, matches: _Matches, spools: _Spools) -> tuple[list[str], Origin]:
    """Parse a table into `spools`, and return the keys and the origin of its series."""
    table = Table(path)
    if table.is_text and matches:
        _keep_matches(logs.lines(path), matches, spools)
    try:
        _keep(table.read(), spools)
    except ValueError as error:
        if not (table.is_text and matches):
            raise
        return [], Origin("", {}, {"columns": f"the file {error}"})
    if not path.stat().st_size:
        raise ValueError("is empty")
    missing = why_missing(table.counts, "the table") if table.counts else {}
    return [table.key], Origin(table.name, table.fields, missing | table.doubts, table.counter)


def _keep(found: Iterable[Sample | Column], spools: _Spools) -> None:
    """Append each value to the spool of its source and metric."""
    for one in found:
        if isinstance(one, Column):
            spools[one.format, one.metric].extend(one.last_step, one.values)
        elif one.metric != STEP:
            spools[one.format, one.metric].append(one.step, one.value, one.unit)


def _keep_matches(lines: Iterable[str], matches: _Matches, spools: _Spools) -> None:
    """Append what each of the user's regexes captures in the lines to its spool."""
    for line in lines:
        for name, regex in matches.items():
            try:
                for value, _ in captured(regex, line):
                    spools[None, name].append(len(spools[None, name]) + 1, value)
            except ValueError as error:
                raise ValueError(f"cannot give {name}: {error}") from None


def _why_no_series(path: Path, origin: Origin) -> str:
    """Return the end of the error message for a log that gave no series, with the reasons and a remedy."""
    reasons = "".join(f"\n  {metric} is not read: {doubt}" for metric, doubt in origin.doubts.items())
    if origin.name:
        return f"has no values of a loss, a step time or a throughput of training{reasons}"
    regex = r"took (\S+) s"
    return (
        f"has no line that plainly gives a loss, a step time or a throughput of training{reasons}\n"
        "Print a line such as `step 10 loss 0.53 step_time 41 ms`, or write a regex whose group is the number:\n"
        f"  seatrial logs {shlex.quote(str(path))} --match 'step-time={regex}'\n"
        "In the benchmark's table in seatrial.toml:\n"
        f"  metric.step-time = {{ match = '{regex}' }}"
    )
