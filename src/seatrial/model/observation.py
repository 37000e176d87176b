"""Defines the observation, which is what one step saw on one side, and its parts."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar

from msgspec import Struct

from seatrial.model.diagnostic import Diagnostic
from seatrial.model.job import Tracer
from seatrial.model.repeats import Ruling
from seatrial.model.shard import Share
from seatrial.model.signature import Signature

Outcome = Literal["passed", "failed", "flaky", "skipped"]
Details = TypeVar("Details")
Samples = dict[str, tuple[float, ...]]
# A run says this once, however many builds it has.
NO_COMPILER_CACHE = "compiled every file; with ccache installed, the base and later checks compile only what changed"


class Round(Struct, frozen=True):
    """A request to run some tests of a suite once."""

    names: Sequence[str]
    # These are the seconds that the tests took in earlier runs.
    expected: Mapping[str, float]
    is_retry: bool = False
    # The tests have run before, and run again to show how often they fail.
    is_repeat: bool = False
    # The last test begins when all others have ended, and in their process where tests share one.
    last_waits: bool = False
    # While the last test fails, it runs up to this many more times on what the others have left. Its last run counts.
    encores: int = 0
    # These tests are traced for `reuse`. Those with the same tracer run in one process, which runs no others.
    tracers: Mapping[str, Tracer] = {}


class Case(Struct, frozen=True, kw_only=True):
    """The result of one test."""

    name: str
    outcome: Outcome
    seconds: float = 0.0
    attempts: int = 1
    devices: tuple[str, ...] = ()
    worker: str | None = None
    message: str = ""
    log: str | None = None
    # The test did not run. Its outcome is that of a run of the target branch with the same inputs.
    reused: bool = False

    @property
    def is_flaky(self) -> bool:
        """Tell whether the test both failed and passed.

        One that its own framework ran again, as pytest-rerunfailures does, has "passed": the project accepts that.
        """
        return self.outcome == "flaky" or (self.outcome == "passed" and self.attempts > 1)


class Failure(Struct, frozen=True, kw_only=True):
    """The reason why a step could not finish."""

    subject: str
    message: str
    seconds: float | None = None
    log: str | None = None
    # This patch holds the command's edits, for `git apply`.
    patch: str = ""
    signature: Signature = ()


class Leak(Struct, frozen=True):
    """Processes that outlived the test or command that started them."""

    subject: str
    processes: tuple[str, ...]


class CompilerCache(Struct, frozen=True):
    """The hits and misses of ccache or a similar tool during a build."""

    tool: str
    hits: int
    misses: int


class Observation(Struct, frozen=True, kw_only=True):
    """What one step saw on one side. A kind fills in the fields that it has, and the engine adds the rest."""

    failure: Failure | None = None
    # Failures of earlier attempts at the whole step.
    retried: tuple[Failure, ...] = ()
    # Every test that the step selects. On the base, only those that a comparison needs are run and have a case.
    listed: tuple[str, ...] = ()
    cases: tuple[Case, ...] = ()
    # This has the signature of each test that failed, also if it then passed a retry.
    signatures: dict[str, Signature] = {}
    # The project lets its framework run these tests again if they fail, as with a mark of pytest-rerunfailures.
    may_rerun: frozenset[str] = frozenset()
    # On head, this has the conclusion for each test that was repeated on both sides.
    rulings: dict[str, Ruling] = {}
    # These are the moments at which each test began and ended, in seconds on one clock.
    spans: dict[str, tuple[float, float]] = {}
    # For a test that is a command, this is the text of what it runs, which stays the same when the test is renamed.
    commands: dict[str, str] = {}
    # The names of these tests differ each time that they are listed, as where a parameter is random.
    unstable_names: frozenset[str] = frozenset()
    # Where -k has matched no test, these are the names that come nearest.
    near_names: tuple[str, ...] = ()
    # Where the suite is split, this says which of its tests this shard took.
    share: Share | None = None
    # The tests that other shards run, with those that come along unselected.
    tests_of_other_shards: frozenset[str] = frozenset()
    # Failed cases that stand for a whole file or directory whose tests could not be listed.
    unreadable: tuple[str, ...] = ()
    # Skipped cases that need more devices than there are.
    unplaced: tuple[str, ...] = ()
    # The patterns of each `place` entry that matches no test. Only a run with devices and without -k looks for them.
    unmatched_places: tuple[str, ...] = ()
    # For a test that is a googletest program, the cases in it that are neither disabled nor known to be skipped.
    parts: dict[str, tuple[str, ...]] = {}
    # A build's warnings, a linter's findings, or the sanitizers' reports in a suite. None means that nobody looked.
    diagnostics: tuple[Diagnostic, ...] | None = None
    # What only this kind observes, as the struct that its `Kind.details` names.
    details: Any = None
    # Committed files differ from what the step makes of them. The sides are compared all the same.
    outdated: Failure | None = None
    samples: Samples = {}
    # This holds the size of each file in a wheel or an archive.
    sizes: dict[str, int] = {}
    # The compilers, programs and packages that it ran with, each with a string that identifies it.
    tools: dict[str, str] = {}
    compiler_cache: CompilerCache | None = None
    # The wheel in its dist/ is all that its build made, so a later run may take that in place of building.
    is_reusable: bool = False
    # --fail-fast stopped the suite. `listed` then holds only the tests that failed.
    is_cut_short: bool = False
    # What the machine lacked for a part of a paired step. The rest is compared, and the verdict is at best undecided.
    absent: str = ""
    met_full_disk: bool = False
    # These are the paths of the step's files that the run's directory keeps.
    files: tuple[str, ...] = ()
    leaks: tuple[Leak, ...] = ()
    notices: tuple[str, ...] = ()
    # A few words on how the step ran.
    remark: str = ""

    def details_as(self, struct: type[Details]) -> Details:
        """Return the kind's own details, which a complete observation always has."""
        assert isinstance(self.details, struct)
        return self.details

    @property
    def ok(self) -> bool:
        """Return whether the step finished and no test failed."""
        return self.failure is None and all(case.outcome != "failed" for case in self.cases)
