"""Runs one whole trial of `seatrial bench` with default settings, and counts the outcomes of many."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

HERE = Path(__file__).resolve().parent
Result = dict[str, Any]


def live(base: str, head: str, recording: Path | None = None) -> Result:
    """Compare two commands, and return the findings, the number of runs, how they ran and the seconds it took."""
    program = [str(HERE / "recorded.py"), str(recording.resolve())] if recording else ["-m", "seatrial"]
    argv = [sys.executable, *program, "bench", "--base", base, "--head", head, "--json", "-"]
    with tempfile.TemporaryDirectory() as scratch:
        env = os.environ | {"SEATRIAL_CACHE": f"{scratch}/cache", "HF_HUB_DISABLE_TELEMETRY": "1"}
        done = subprocess.run(argv, cwd=scratch, env=env, capture_output=True, check=False)
        report = json.loads(done.stdout)
        # An interrupted trial has no findings, and must not count as a pass.
        assert report["findings"] or done.returncode == 0, done.stderr
        runs = len(list(Path(report["directory"]).glob("*/pair-*")))
    found = [(finding["code"], finding["subject"]) for finding in report["findings"]]
    return {"found": found, "runs": runs, "how": [report["steps"][0]["why"]], "seconds": report["seconds"]}


def is_blocked(result: Result) -> bool:
    return any(code in ("worse", "failed", "inherited") for code, _ in result["found"])


def is_undecided(result: Result) -> bool:
    return not is_blocked(result) and any(code in ("inconclusive", "no-baseline") for code, _ in result["found"])


def summary(results: list[Result]) -> str:
    """Return how many trials were blocked and undecided, their mean number of runs, and for live ones their time."""
    blocked, undecided = sum(map(is_blocked, results)), sum(map(is_undecided, results))
    text = f"{blocked} of {len(results)}, {undecided}, {fmean(result['runs'] for result in results):.1f}"
    return text + (
        f", {fmean(one['seconds'] for one in results):.0f} s" if all("seconds" in one for one in results) else ""
    )


def saved(path: Path) -> list[Result]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def save(path: Path, result: Result) -> None:
    with path.open("a") as file:
        print(json.dumps(result), file=file)
