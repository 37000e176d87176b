"""Defines how a paired step runs the tests of another step: on either side, with other variables, files or builds.

A kind borrows a suite by naming it in a key whose product in `Kind.reads` is "tests". Its step then runs after the
suite, and its `measure` gets a `SuitePairing`. engine/lending.py is the other end.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from seatrial.config.kind import S
from seatrial.config.settings import Step
from seatrial.model.change import Side
from seatrial.model.comparison import ChangedFile
from seatrial.model.observation import Case, Observation, Round
from seatrial.workspace import Workspace
from seatrial.workspace.pairing import Pairing

# This returns the variables to add to those of a job, which it is given so that it can extend a search path.
MoreVariables = Callable[[Mapping[str, str]], Mapping[str, str]]


class BorrowedSuite(Struct, frozen=True, kw_only=True):
    """Another step's tests, listed and ready to run. Their results reach no report, cache or display."""

    work: Workspace
    # These are the tests that the suite's own settings select, in its order.
    names: Sequence[str]
    # These files were skipped or failed before their tests could be listed.
    unlisted: Sequence[Case]
    # This has the text of what each test runs, where that is a command.
    commands: Mapping[str, str]
    # This first deletes the files that earlier rounds have made in the checkout and the build. It raises StepFailed if
    # the test runner does not start, and Unavailable if the machine fails a test.
    run: Callable[[Round], Observation]


class Site(Protocol):
    """A checkout of one side, with the builds that some suites need."""

    @property
    def src(self) -> Path:
        """Return the project's directory in the checkout, beside whose root `out` holds each step's output."""

    def open(self, suite: str, variables: MoreVariables | None = None) -> BorrowedSuite:
        """List the tests of the named suite, whose jobs get more `variables`. Raise StepFailed if that fails."""


class Lender(Protocol):
    """Lends a step the suites that it names."""

    def steps(self, side: Side) -> Mapping[str, Step]:
        """Return the settings of all steps of this side, or none for the base if it is the same commit as head."""

    def seen(self, side: Side, step: str) -> Observation | None:
        """Return what a step has observed on this side, if it has run or was cached."""

    def changed_files(self) -> tuple[ChangedFile, ...]:
        """Return the files that differ between the sides, and one without any text for each submodule that moved."""

    def checkout(self, side: Side) -> Path:
        """Return the side's own checkout, to read files from."""

    def site(
        self,
        side: Side,
        suites: Sequence[str],
        label: str,
        *,
        files: Mapping[str, bytes | None] | None = None,
        rebuild: Callable[[Step], Step] | None = None,
    ) -> AbstractContextManager[Site]:
        """Return a context in which these suites can run on this side. `label` names its logs, and is used once.

        `files` replaces files of the checkout for the length of the context, and None deletes one.

        Without `rebuild`, the site is the side's own checkout with its builds, if this run has made them. Otherwise it
        is a new checkout, in which all that the suites need is built after `files` are in place. `rebuild` gets each of
        those steps, and returns the settings to build it with. A build that fails raises StepFailed. No other step ever
        sees such a build, and it stays until the next run.
        """


@dataclass(frozen=True, kw_only=True)
class SuitePairing(Pairing[S]):
    """What a paired step gets that borrows suites.

    The base's builds are made before the step only if its kind says `needs_base`, or its `wants_base` says so for this
    change. Otherwise `steps` has only head, and a site of the base is built on demand.
    """

    lender: Lender
