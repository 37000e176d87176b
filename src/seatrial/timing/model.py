"""Defines a benchmark's data: the series of each run, and the summary that is kept of each pair of runs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from seatrial.model.change import Side
from seatrial.model.observation import Failure
from seatrial.model.report import CurveReport
from seatrial.timing.causes.model import Profile
from seatrial.timing.logs.fields import SAMPLE

# The command's own output is treated as the log of a rank with this name.
OUTPUT = ""

# A curve maps each step to its loss, averaged over the ranks.
Curve = dict[int, float]


class Series(Struct, frozen=True, kw_only=True):
    """The samples of one metric in one rank's log, each with its step number."""

    values: Sequence[float]
    steps: Sequence[int]
    # These are the indexes of the first value that was logged after each lockstep pause.
    paused: frozenset[int] = frozenset()
    # This is the place value of the last printed digit, such as 0.01, or 0 where that is not known.
    resolution: float = 0.0
    # This is the unit of a throughput, as the log names it.
    unit: str = ""
    # This says what `steps` count: "step", "epoch", or "sample" where the log has no counter.
    counter: str = SAMPLE
    # This names the number that stands for the loss, where the log reader had to guess.
    guess: str = ""


class Marker(NamedTuple):
    """Names the lines by which a run's progress is followed."""

    # The lines are in the command's own output, and not in the file of a rank.
    in_output: bool
    # This is the log reader's key for that kind of line.
    source: str


class Marks(Struct, frozen=True, kw_only=True):
    """When a run reached which step. The three sequences are equally long, and steps and seconds rise."""

    marker: Marker
    steps: Sequence[int]
    # These are seconds on the run's own clock, which stands still in a pause.
    seconds: Sequence[float]
    # These say how often the run had been paused by then.
    pauses: Sequence[int]
    counter: str = SAMPLE


class Grid(Struct, frozen=True):
    """The steps at which all runs of a trial are timed by their marks: `first`, and then every `stride` steps."""

    # This names the metric that gets these times.
    metric: str
    first: int
    stride: int
    # A timer draws the marks, and not the step itself, so a stride is several steps and too long for a turn.
    is_by_timer: bool = False


class Mode(NamedTuple):
    """How a pair is run: in turns or one side after the other, and to the end or only until enough steps are in."""

    lockstep: bool
    whole: bool


# This mode takes no shortcut. A trial's first pair has it.
PLAIN = Mode(lockstep=False, whole=True)


class Plan(Struct, frozen=True, kw_only=True):
    """How a trial's later pairs are run and timed, as learnt from its first."""

    # There is no grid if nothing marks a step while the run goes on.
    grid: Grid | None = None
    markers: dict[Side, Marker] = {}
    # If this is true, a turn of lockstep is some steps. Otherwise it is some milliseconds.
    turns_by_steps: bool = False
    # A run may be stopped at this step, which takes about this share of the time of a whole run.
    cut: int | None = None
    cut_share: float = 1.0
    # Where noise drags a trial out, its runs go on to this step, so that less of their time is start-up.
    later_cut: int | None = None
    # The loss is only in this file, which `logs` does not name, so a pair in lockstep has none.
    loss_file: str | None = None
    # This names the number that is gated as the loss, where the log reader had to guess.
    loss_guess: str = ""


class Waits(Struct, frozen=True, kw_only=True):
    """The shares of an unpaused run's time for which its main thread slept, and its threads queued for a CPU."""

    asleep: float
    # This is summed over the threads, so it can exceed 1.
    queued: float


class Run(Struct, frozen=True, kw_only=True):
    """The result of one run of a benchmark on one side: its series, its logs and any failure."""

    # The series are keyed by metric, then by rank.
    series: dict[str, dict[str, Series]] = {}
    # This maps each rank to the path of its log, even if that log holds no sample.
    logs: dict[str, str] = {}
    failure: Failure | None = None
    marks: Marks | None = None
    waits: Waits | None = None
    # This is False for a run that was stopped once enough steps were in.
    is_whole: bool = True
    # A line after the last step spoke of early stopping.
    says_stopped_early: bool = False
    # This names the file that gave the loss, if the run wrote it and `logs` does not name it.
    loss_file: str | None = None


class Reading(Struct, frozen=True, kw_only=True):
    """The summary of one metric in one run, over all ranks."""

    value: float
    # The limits `min` and `max` apply to these two values. For times they come from the extreme ranks.
    lowest: float
    highest: float
    # For a time, this is the place value of its last printed digit.
    digit: float = 0.0
    unit: str = ""


class Ratio(Struct, frozen=True):
    """How one metric changed in one pair, as ln(head / base), signed so that positive is worse.

    `typical` is the median over the steadier steps, and `total` compares the total time of all steps.
    """

    typical: float
    total: float
    # This maps a step's index to its log ratio and the geometric mean of its two times, for the first 5,000 steps.
    steps: dict[int, tuple[float, float]] = {}
    # Three steps in four are worse by at least this much: first of all steps, then of each quarter of a long run.
    lower_quartiles: tuple[float, ...] = ()
    # `total` exceeds the total of the first 50 steps by `later`. `noise` is the standard deviation of such a total.
    later: float = 0.0
    noise: float = math.inf


class Pair(Struct, frozen=True, kw_only=True):
    """The summary of one run of base and one run of head. `first` is the side that started first."""

    first: Side
    mode: Mode
    base: dict[str, Reading]
    head: dict[str, Reading]
    ratios: dict[str, Ratio]
    losses: dict[Side, Curve] = {}
    # This is what the steps of both curves count, or None if one curve's are not the other's.
    loss_counter: str | None = None
    # These are the seconds that each side took to its first step.
    start_ups: dict[Side, float] = {}
    # This has both sides or neither.
    waits: dict[Side, Waits] = {}
    # The curves are keyed by metric, and are used only for drawing.
    curves: dict[str, tuple[CurveReport, ...]] = {}


class Lengths(Struct, frozen=True, kw_only=True):
    """How far the two whole runs of a pair came, by the best count that both logs have."""

    base: int
    head: int
    counter: str
    # This is the largest gap between two logged steps, and so the least difference that the logs can show.
    stride: int
    # The shorter run said that it stopped early.
    is_announced: bool = False
    # The logs have no counter, and show in another way that the shorter one only has its lines further apart.
    is_sparser: bool = False


class Trial(Struct, kw_only=True):
    """The measurements of one case of a benchmark. It is filled in as each pair of runs ends."""

    case: str
    # This is False where there is no base to run.
    paired: bool = True
    pairs: list[Pair] = []
    lengths: list[Lengths] = []
    # Head's readings are kept here when there is no base to pair them with.
    alone: dict[str, Reading] = {}
    failures: dict[Side, Failure] = {}
    # These are head's failures after which the run was tried again.
    retried: list[Failure] = []
    # This says why the sides run one after the other. It is None while they run in lockstep.
    no_lockstep_reason: str | None = None
    plan: Plan = Plan()
    # The log's own speeds that pauses or short runs spoil. The time between steps is gated in their place.
    replaced: set[str] = set()
    # This is how long the last pair of each mode took.
    seconds: dict[Mode, float] = {}
    # This counts all runs, also those that no decision rests on.
    runs: int = 0
    # Each time that is `worse` has its profile here.
    profiles: dict[str, Profile] = {}

    def pairs_in(self, mode: Mode, metric: str) -> list[Pair]:
        """Return the pairs that have this metric and were run in this mode. A whole pair can stand for a short one."""
        return [
            pair
            for pair in self.pairs
            if pair.mode.lockstep == mode.lockstep and pair.mode.whole >= mode.whole and metric in pair.ratios
        ]

    @property
    def cheapest_mode(self) -> Mode:
        """Return the mode with every shortcut that this trial allows."""
        return Mode(lockstep=self.no_lockstep_reason is None, whole=self.plan.cut is None)

    def expected_seconds(self, mode: Mode) -> float:
        """Return about how long one more pair in this mode would take."""
        return self.seconds.get(mode) or self.seconds[PLAIN] * (1 if mode.whole else self.plan.cut_share)


class Trials(Struct, frozen=True):
    """What a benchmark observed, one trial for each case."""

    cases: list[Trial]
