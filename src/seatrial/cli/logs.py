"""`seatrial logs`."""

import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import click

from seatrial.cli import options
from seatrial.cli.output import Output
from seatrial.model.errors import UsageError

Matches = Mapping[str, re.Pattern[str]]


def _matches(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> Matches:
    matches = {}
    for text in texts:
        name, _, pattern = text.partition("=")
        name = name.replace("_", "-")
        if not re.fullmatch(r"[\w-]+", name) or not pattern:
            raise click.BadParameter(r"write NAME=REGEX, such as 'step-time=took ([\d.]+) s'")
        if name in matches or name == "format":
            raise click.BadParameter(f'the name "{name}" is taken; choose another')
        try:
            matches[name] = re.compile(pattern)
        except (re.error, OverflowError) as error:
            raise click.BadParameter(f'the regex for "{name}" is not valid: {error}') from None
        if matches[name].groups != 1:
            raise click.BadParameter(f'the regex for "{name}" needs exactly one group, around the number')
    return matches


@click.command()
@click.argument(
    "files", nargs=-1, required=True, metavar="FILE...", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option(
    "--match",
    "matches",
    multiple=True,
    metavar="NAME=REGEX",
    callback=_matches,
    help="Read a series with this regex, whose one group is the number. May be repeated.",
)
@options.output("json", "Write the series here. With -, standard output carries nothing else.")
def logs(files: tuple[Path, ...], matches: Matches, json_file: Path | None) -> None:
    """Read loss, step time and throughput from training logs.

    Needs no git and no configuration.

    \b
    Example:
      seatrial logs train.log --json series.json
    """
    output = Output(json_file)
    if any(path.exists() and path.samefile(file) for path in output.files for file in files):
        raise UsageError(f"--json would overwrite the log {json_file}; name another file")
    # Built aside, so that a bad log among several leaves no half of a document.
    with tempfile.SpooledTemporaryFile(max_size=2**20) as document:
        opening, closing = (b"[", b"]\n") if len(files) > 1 else (b"", b"\n")
        for index, file in enumerate(files):
            if index:
                output.say("")
            document.write(b",\n" if index else opening)
            _show(file, matches, output, document if json_file else None)
        document.write(closing)
        if json_file:
            document.seek(0)
            with click.open_file(json_file, "wb") as target:
                shutil.copyfileobj(document, target)


def _show(file: Path, matches: Matches, output: Output, document: IO[bytes] | None) -> None:
    from seatrial.analysis.logs.summary import summarise
    from seatrial.engine.series import read_log
    from seatrial.render import series

    with read_log(file, matches) as log:
        output.say(series.heading(str(file), log.format))
        for name in dict.fromkeys([*series.ALWAYS, *log.series]):
            if spool := log.series.get(name):
                summary = summarise(spool.chunks(), len(spool))
                output.say(*series.series_lines(name, summary, spool.last_step, spool.not_finite, name in matches))
        if document is not None:
            chunks = {
                name: log.series[name].chunks() if name in log.series else () for name in (*series.ALWAYS, *matches)
            }
            for piece in series.json_pieces(log.format, chunks):
                document.write(piece.encode())
