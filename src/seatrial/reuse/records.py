"""Defines the record of a suite's passes, which a run of the target branch writes to the store."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from seatrial.host import results
from seatrial.model.observation import Case
from seatrial.reuse.inputs import Input


class Pass(Struct, frozen=True, kw_only=True):
    """A process that passed, with all that its result depends on."""

    # This is the digest of its command, its tests, its variables, its devices and the machine.
    key: str
    # This is its PYTHONHASHSEED, which seatrial chooses anew for each commit of the target.
    seed: str
    cases: tuple[Case, ...]
    parts: dict[str, tuple[str, ...]]


class _Record(Struct, frozen=True, kw_only=True):
    # Most inputs are shared, so each pass has only their numbers. None stands for a unit that ran without such a pass.
    inputs: list[Input]
    passes: dict[str, tuple[Pass, list[int]] | None]
    variables: dict[str, str]
    debts: dict[str, float] = {}


class Passes(Struct):
    """The passes of a suite by the name of their unit, each with its inputs, or None for a unit that has none."""

    by_unit: dict[str, tuple[Pass, list[Input]] | None] = {}
    # This has a digest of each of the suite's variables that is no secret, only to explain why nothing was reused.
    variables: dict[str, str] = {}
    # By the name of the unit, these are the seconds of tracing that reuse has not paid back.
    debts: dict[str, float] = {}


def encode(passes: Passes) -> bytes:
    """Return the bytes of a record for the store."""
    numbers: dict[Input, int] = {}
    numbered = {
        unit: (entry[0], [numbers.setdefault(one, len(numbers)) for one in entry[1]]) if entry else None
        for unit, entry in passes.by_unit.items()
    }
    return results.pack(_Record(inputs=list(numbers), passes=numbered, variables=passes.variables, debts=passes.debts))


def decode(records: Iterable[bytes]) -> Passes:
    """Merge the records of one commit, oldest first. If one is damaged, there are no passes, since it may void any."""
    passes = Passes()
    for record in (results.unpack(data, _Record) for data in records):
        if record is None:
            return Passes()
        inputs: Mapping[int, Input] = dict(enumerate(record.inputs))
        for unit, entry in record.passes.items():
            is_whole = entry and inputs.keys() >= set(entry[1])
            passes.by_unit[unit] = (entry[0], [inputs[number] for number in entry[1]]) if entry and is_whole else None
        passes.variables = record.variables
        passes.debts |= record.debts
    return passes
