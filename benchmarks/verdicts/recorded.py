"""Records the pairs that seatrial runs, and replays its own method on random draws from them.

Run as a script, this is seatrial without profiling, and appends each pair of runs to the file that is named first.
"""

import pickle
import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from seatrial.kinds.bench.settings import Bench
from seatrial.timing import decision, trials
from seatrial.timing.model import PLAIN, Mode, Trial
from seatrial.timing.pair_runner import PairRunner, Runs

# The recorded pairs, by each mode that they can stand for.
Pools = dict[Mode, list[Runs]]


def record(path: Path) -> None:
    """Make every pair of runs from now on end up in this file too."""
    run = PairRunner.run

    def recording(self: PairRunner, order: list[Any], mode: Mode) -> Runs:
        runs = run(self, order, mode)
        with path.open("ab") as file:
            pickle.dump((mode.lockstep, runs), file)
        return runs

    PairRunner.run = recording


def load(path: Path) -> Pools:
    pools: Pools = defaultdict(list)
    with suppress(FileNotFoundError, EOFError), path.open("rb") as file:
        while True:
            lockstep, runs = pickle.load(file)
            for whole in {False, all(run.is_whole for run in runs.values())}:
                pools[Mode(lockstep, whole)].append(runs)
    return pools


class _Replayer(PairRunner):
    """Takes its pairs from a recording. None comes twice until all of its sort have come."""

    def __init__(self, step: Bench, trial: Trial, pools: Pools, rng: random.Random) -> None:
        super().__init__(step, trial, prepare=None)
        self._draws = {mode: _shuffled(pool, rng) for mode, pool in pools.items()}

    def run(self, order: list[Any], mode: Mode) -> Runs:
        return next(self._draws[mode])


def _shuffled(pool: list[Runs], rng: random.Random) -> Iterator[Runs]:
    while True:
        yield from rng.sample(pool, len(pool))


def replay(step: Bench, pools: Pools, rng: random.Random) -> dict[str, Any]:
    """Return the result of one trial with every default gate on, in the form that `trial.live` gives."""
    trial = Trial(case="bench")
    runner, mode = _Replayer(step, trial, pools, rng), PLAIN
    # A trial that needs a sort of pair which is not on record ends as it would at its budget.
    while mode in pools:
        runner.add_pair(mode)
        mode = decision.next_mode(step, trial, decision.count_decisions(step, [trial]))
    findings, _ = trials.judge(step, [trial], None)
    found = [(finding.code, finding.subject) for finding in findings]
    return {"found": found, "runs": trial.runs, "how": trials.how_run(step, [trial])}


if __name__ == "__main__":
    from seatrial.cli.main import main
    from seatrial.timing.causes import trainings

    # A profile never changes the verdict, and would double the time of these trials.
    trainings.profile_worse = lambda *arguments: None
    record(Path(sys.argv.pop(1)))
    main()
