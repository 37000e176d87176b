"""How often `seatrial bench` is right, on two real workloads, idle and beside bursty neighbours, with asv as the peer.

Results are appended to files in DIRECTORY, so a run that was cut short goes on where it stopped. It needs the machine
to itself. It prints Markdown tables, and exits with 1 if a target is missed.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import live
import recorded
from conditions import CONDITIONS, SLOWDOWNS, surroundings
from uv import find_uv_bin

Result = dict[str, Any]
PARTS: dict[str, tuple[Callable[[Path, str, str], Result], tuple[str, ...]]] = {
    "pairs": (recorded.record, tuple(SLOWDOWNS)),
    "seatrial": (live.seatrial, ("same", "5%")),
    "asv": (live.asv, ("same", "5%")),
}
# (title, slowdown, catch, the conditions that have a target, the target)
REPLAYS: tuple[tuple[str, str, float, tuple[str, ...], Callable[[Result], bool]], ...] = (
    ("identical code", "same", 0.05, CONDITIONS, lambda f: f["worse"] <= 0.01 and f["inconclusive"] <= 0.05),
    ("5% slower", "5%", 0.05, CONDITIONS, lambda f: f["worse"] >= 0.95 and f["runs"] <= 16),
    ("10% slower, all in every seventh step", "seventh", 0.05, CONDITIONS[:3], lambda f: f["worse"] >= 0.9),
    ("2% slower, `--catch 2%`", "2%", 0.02, CONDITIONS[:2], lambda f: f["worse"] >= 0.9 and f["runs"] <= 30),
    ("identical code, `--catch 2%`", "same", 0.02, (), lambda f: True),
)


def environment(root: Path) -> Path:
    python = root / "venv/bin/python"
    uv = [find_uv_bin(), "--quiet"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, root / "venv"], check=True)
    packages = ["numpy==2.4.6", "lightgbm==4.7.0", "asv==0.6.6"]
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", python, *packages], check=True)
    return python


def saved(directory: Path, part: str, condition: str, slowdown: str) -> list[Result]:
    path = directory / f"{part}-{condition}.jsonl"
    results = map(json.loads, path.read_text().splitlines()) if path.exists() else ()
    return [result for result in results if result["slowdown"] == slowdown]


def fill(directory: Path, python: Path, part: str, condition: str, number: int) -> None:
    measure, slowdowns = PARTS[part]
    have = {slowdown: len(saved(directory, part, condition, slowdown)) for slowdown in slowdowns}
    with surroundings(condition), (directory / f"{part}-{condition}.jsonl").open("a") as file:
        # In turn, so that each slowdown meets the same moods of the machine.
        while have[slowdown := min(have, key=have.__getitem__)] < number:
            print(json.dumps({"slowdown": slowdown} | measure(python, condition, slowdown)), file=file, flush=True)
            have[slowdown] += 1


def replayed_rows(directory: Path) -> Iterator[tuple[str, list[str]]]:
    for title, slowdown, catch, bound, target in REPLAYS:
        cells, sizes = [], []
        for condition in CONDITIONS:
            pairs = saved(directory, "pairs", condition, slowdown)
            if not pairs:
                cells.append("MISSED: no pairs")
                sizes.append("")
                continue
            f = recorded.replay(pairs, catch)
            missed = " MISSED" if condition in bound and not target(f) else ""
            cells.append(f"{f['worse']:.1%}, {f['inconclusive']:.1%}, {f['runs']:.1f}{missed}")
            sizes.append(f"{f['typical']:+.1%} ± {f['typical noise']:.1%}, {f['total']:+.1%} ± {f['total noise']:.1%}")
        yield f"{title}: worse, inconclusive, mean runs", cells
        if bound:
            yield "its pairs: typical step, total (median ± rms)", sizes


def live_rows(directory: Path) -> Iterator[tuple[str, list[str]]]:
    def row(part: str, slowdown: str, cell: Callable[[list[Result]], str]) -> list[str]:
        return [cell(trials) if (trials := saved(directory, part, c, slowdown)) else "" for c in CONDITIONS]

    def ours(trials: list[Result]) -> str:
        worse, undecided = (sum(t["outcome"] == word for t in trials) for word in ("worse", "inconclusive"))
        runs, seconds = (fmean(t[key] for t in trials) for key in ("runs", "seconds"))
        return f"{worse} of {len(trials)}, {undecided}, {runs:.1f}, {seconds:.0f} s"

    def theirs(trials: list[Result]) -> str:
        flagged = " and ".join(str(sum(t[factor] for t in trials)) for factor in live.ASV_FACTORS)
        return f"{flagged} of {len(trials)}, {fmean(t['seconds'] for t in trials):.0f} s"

    for title, slowdown in (("identical code", "same"), ("5% slower", "5%")):
        yield f"live, {title}: worse, inconclusive, mean runs, time", row("seatrial", slowdown, ours)
        yield f"asv, {title}: worse at factor {' and '.join(live.ASV_FACTORS)}, time", row("asv", slowdown, theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DIRECTORY")
    parser.add_argument("--pairs", type=int, default=100, help="for each condition and slowdown")
    parser.add_argument("--trials", type=int, default=10, help="of each tool, for each condition and slowdown")
    parser.add_argument("--conditions", nargs="*", choices=CONDITIONS, default=CONDITIONS)
    args = parser.parse_args()
    args.directory.mkdir(parents=True, exist_ok=True)
    python = environment(args.directory.resolve().parent)
    for part in PARTS:
        for condition in args.conditions:
            fill(args.directory, python, part, condition, args.pairs if part == "pairs" else args.trials)
    rows = [
        ("", CONDITIONS),
        ("---", ["---"] * len(CONDITIONS)),
        *replayed_rows(args.directory),
        *live_rows(args.directory),
    ]
    table = "\n".join(f"| {title} | {' | '.join(cells)} |" for title, cells in rows)
    print(table)
    sys.exit("MISSED" in table)


if __name__ == "__main__":
    main()
