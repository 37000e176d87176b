"""Saves files on one side, and loads them on both."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from seatrial.builds import venv
from seatrial.host import cache, toolchain
from seatrial.host.probe import probe
from seatrial.host.refusals import raise_refusal
from seatrial.kinds.compat import predictions
from seatrial.kinds.compat.settings import Compat, Exchange, Exchanges, Loading
from seatrial.model.change import Side
from seatrial.model.observation import Failure, Observation
from seatrial.model.text import uncoloured
from seatrial.workspace import Workspace
from seatrial.workspace.copying import copy_tree
from seatrial.workspace.failures import StepFailed
from seatrial.workspace.pairing import Pairing

# probes/stdout_last.py prints this line between the command's standard error and its standard output.
_DIVIDER = "--- standard output ---"


def measure(step: Compat, pairing: Pairing[Compat]) -> dict[Side, Observation]:
    """Load the base's files on both sides, and head's on head, so that the next change too has a base that works."""
    venv.require_variants_python_for(step.save, pairing.workspace("head", [], {}))
    has_base = "base" in pairing.steps
    done = [_exchange(step, pairing, "base", "head")] if has_base else []
    done.append(_exchange(step, pairing, "head", "base" if has_base and step.both_ways else None))
    return {"head": Observation(failure=done[-1].own.failure, details=Exchanges(tuple(done)))}


def _exchange(step: Compat, pairing: Pairing[Compat], writer: Side, reader: Side | None) -> Exchange:
    """Save files on the writer's side, and load them there and on the reader's."""
    work, files = _workspace(pairing, writer, "save", {})
    try:
        for label, argv in work.commands(pairing.steps[writer].save):
            ended = work.run(label, argv)
        if not any(path.is_file() for path in files.rglob("*")):
            raise StepFailed("save", "the commands wrote no file to {out}", ended)
    except StepFailed as failed:
        return Exchange(writer=writer, own=Loading(failure=_unless_excused(pairing, writer, work, failed.failure)))
    own = _load(pairing, writer, files, f"load-from-{writer}")
    if own.failure or reader is None:
        return Exchange(writer=writer, own=own)
    other, expected = _load(pairing, reader, files, f"load-from-{writer}"), predictions.numbers(own.printed)
    found = predictions.counterparts(expected, other.printed)
    differs = not other.failure and predictions.differing(expected, found, step.tolerance)
    again = _load(pairing, writer, files, "load-again") if differs else None
    return Exchange(writer=writer, own=own, other=other, own_again=again)


def _load(pairing: Pairing[Compat], side: Side, files: Path, run: str) -> Loading:
    """Run this side's `load` on a fresh copy of the files, since a loader may upgrade them in place."""
    saved = files.with_name("saved")
    work, _ = _workspace(pairing, side, run, {"saved": str(saved)})
    printed = []
    try:
        cache.empty(saved)
        copy_tree("save", files, saved)
        for label, (program, *arguments) in work.commands(pairing.steps[side].load):
            runner = [toolchain.own_python(), "-I", "-S", str(probe("stdout_last")), _DIVIDER]
            ended = work.attempt(label, [*runner, toolchain.locate(program, work.env), *arguments], captured=True)
            if not ended.ok:
                raise StepFailed(label, ended.message, ended)
            printed.append(ended.output.decode(errors="replace").partition(_DIVIDER)[2].lstrip("\r\n\ufeff"))
        raise_refusal(work.env)
        # The sides' paths differ, and may hold numbers.
        text = re.sub(rf"{re.escape(str(work.side.parent))}{re.escape(os.sep)}\w+", "", uncoloured("\n".join(printed)))
        if not predictions.numbers(text):
            raise StepFailed("load", "the commands printed no number on standard output", work.exits[-1])
        if line := predictions.elided_line(text):
            message = f'line {line:,} of the output has "..." in place of values; print all, as with array.tolist()'
            raise StepFailed("load", message, work.exits[-1])
    except StepFailed as failed:
        return Loading(failure=_unless_excused(pairing, side, work, failed.failure))
    return Loading(text, str(work.exits[-1].log))


def _workspace(pairing: Pairing[Compat], side: Side, run: str, values: Mapping[str, str]) -> tuple[Workspace, Path]:
    """Return a workspace for one run of `save` or `load`, and its `{out}`, which is empty and its own."""
    out = pairing.workspace(side, [], {}).out / run
    work = pairing.workspace(side, [run], {**values, "out": str(out)})
    cache.empty(out)
    work.logs.mkdir(parents=True, exist_ok=True)
    return work, out


def _unless_excused(pairing: Pairing[Compat], side: Side, work: Workspace, failure: Failure) -> Failure:
    """Return the failure, or raise Unavailable if the machine or a refused import is its cause."""
    raise_refusal(work.env)
    pairing.raise_machine_fault({side: failure}, {})
    return failure
