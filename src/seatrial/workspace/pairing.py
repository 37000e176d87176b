"""Defines what a paired step is given in place of one workspace."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic

from seatrial.config.kind import S
from seatrial.host import logs, machine_faults
from seatrial.model.change import Side
from seatrial.model.errors import Unavailable
from seatrial.model.observation import Failure
from seatrial.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Pairing(Generic[S]):
    """What a paired step gets in place of one workspace: both sides' settings, and a way to make workspaces."""

    # These are each side's own settings. Only head is there if the base lacks the step, or cannot run it.
    steps: Mapping[Side, S]
    # This makes a workspace from the side, subdirectories for its logs, and the values of the step's placeholders.
    workspace: Callable[[Side, Sequence[str], Mapping[str, str]], Workspace]
    # These are the patterns of -k.
    keywords: tuple[str, ...]

    def places(self, cases: Mapping[str, Mapping[str, str]]) -> Callable[[Side, str, str], Workspace]:
        """Return a function that makes a workspace, given the side, one of these matrix cases, and the run's name."""

        def place(side: Side, case: str, run: str) -> Workspace:
            """Return the workspace for one run of one matrix case on this side."""
            return self.workspace(side, [logs.file_name(case, ""), run] if cases[case] else [run], cases[case])

        return place

    def raise_machine_fault(self, failures: Mapping[Side, Failure | None], matrix: Mapping[str, str]) -> None:
        """Raise Unavailable if the machine is at fault for one of these failures of the case with these values."""
        for side, failure in failures.items():
            work = self.workspace(side, [], matrix)
            if failure and (fault := machine_faults.fault_behind(failure, (work.side,), work.env)):
                raise Unavailable(fault if side == "head" else f"on the base: {fault}")
