"""How often `seatrial bench` is right, on two real workloads, idle and beside bursty neighbours, with asv as the peer.

Live trials, with default settings, are appended to files in DIRECTORY, so a run that was cut short goes on where it
stopped. Their pairs are then replayed. It needs the machine to itself, and exits with 1 if a target is missed.

Every default gate is on, and all runs count, the plain ones too. numpy trains on one thread, and LightGBM on two.
"""

import argparse
import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import peer
import recorded
import trial
from conditions import CONDITIONS, SLOWDOWNS, command, surroundings
from uv import find_uv_bin

from seatrial.kinds.bench.settings import KIND

REPLAYS = 200
TITLES = {"same": "Identical code", "5%": "5% slower", "seventh": "10% slower, all in every seventh step"}


def environment(root: Path) -> Path:
    python = root / "venv/bin/python"
    uv = [find_uv_bin(), "--quiet"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, root / "venv"], check=True)
    packages = ["numpy==2.4.6", "lightgbm==4.7.0", "asv==0.6.6"]
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", python, *packages], check=True)
    return python


def fill(directory: Path, python: Path, condition: str, numbers: dict[tuple[str, str], int]) -> None:
    """Run the trials that are missing, in turn, so that each tool and slowdown meets the same moods of the machine."""
    with surroundings(condition):
        for done in range(max(numbers.values())):
            for (tool, slowdown), number in numbers.items():
                path = directory / f"{tool}-{condition}-{slowdown}.jsonl"
                if len(trial.saved(path)) > done or done >= number:
                    continue
                if tool == "asv":
                    trial.save(path, peer.asv(python, condition, slowdown))
                else:
                    commands = (command(python, condition, one) for one in ("same", slowdown))
                    trial.save(path, trial.live(*commands, path.with_suffix(".pairs")))


def replayed(path: Path, slowdown: str) -> str:
    pools, rng = recorded.load(path), random.Random(0)
    if not pools:
        return ""
    results = [recorded.replay(KIND.settings("bench", run=""), pools, rng) for _ in range(REPLAYS)]
    blocked, undecided = (fmean(map(test, results)) for test in (trial.is_blocked, trial.is_undecided))
    runs = fmean(result["runs"] for result in results)
    is_met = {"same": blocked <= 0.01, "5%": blocked >= 0.95 and runs <= 18}.get(slowdown, True)
    return f"{blocked:.1%}, {undecided:.1%}, {runs:.1f}{'' if is_met else ' MISSED'}"


def flagged(results: list[trial.Result]) -> str:
    counts = " / ".join(str(sum(one[factor] for one in results)) for factor in peer.ASV_FACTORS)
    return f"{counts} of {len(results)}, {fmean(one['seconds'] for one in results):.0f} s"


def rows(directory: Path) -> Iterator[tuple[str, list[str]]]:
    for slowdown, title in TITLES.items():
        ours, theirs = (
            [directory / f"{tool}-{c}-{slowdown}.jsonl" for c in CONDITIONS] for tool in ("seatrial", "asv")
        )
        yield f"{title}, replayed", [replayed(path.with_suffix(".pairs"), slowdown) for path in ours]
        yield f"{title}, live", [trial.summary(results) if results else "" for results in map(trial.saved, ours)]
        if slowdown != "seventh":
            yield f"{title}, asv", [flagged(results) if results else "" for results in map(trial.saved, theirs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DIRECTORY")
    parser.add_argument("--trials", type=int, default=10, help="for each tool, condition and slowdown")
    parser.add_argument("--conditions", nargs="*", choices=CONDITIONS, default=CONDITIONS)
    parser.add_argument("--slowdowns", nargs="*", choices=SLOWDOWNS, default=SLOWDOWNS)
    args = parser.parse_args()
    args.directory.mkdir(parents=True, exist_ok=True)
    python = environment(args.directory.resolve().parent)
    runs = [(tool, one) for tool in ("seatrial", "asv") for one in args.slowdowns if (tool, one) != ("asv", "seventh")]
    for condition in args.conditions:
        fill(args.directory, python, condition, dict.fromkeys(runs, args.trials))
    lines = [("", CONDITIONS), ("---", ["---"] * len(CONDITIONS)), *rows(args.directory)]
    table = "\n".join(f"| {title} | {' | '.join(cells)} |" for title, cells in lines)
    print(table)
    sys.exit("MISSED" in table)


if __name__ == "__main__":
    main()
