"""Measures what `reuse = true` saves on a project's last commits, and compares outcomes with a full run. Linux only.

    reuse.py REPOSITORY CONFIGURATION WORK [--commits 30] [--seconds N]

CONFIGURATION is a seatrial.toml with the line `reuse = true` in its suites. Each commit on the first-parent chain is
checked three times in the directory WORK: as a change with reuse, as the target's own run that traces and records,
and in full without reuse. Only head's suites are timed, with their listing, hashing and tracing. The saving with
tracing charges all that the target's run takes beyond the full one to that single change.

With --seconds, no further commit is begun after that time. The same command then goes on where it stopped.
"""

import argparse
import json
import math
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from seatrial.engine.check import check
from seatrial.engine.request import Request
from seatrial.model.event import Event, StepFinished, StepStarted


def cpu_seconds() -> float:
    """Return the CPU time of this process and all its descendants, whether they have ended or not."""
    table = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = file.read_text().rpartition(")")[2].split()
            table[int(file.parent.name)] = int(fields[1]), sum(map(int, fields[11:15]))
    family = [os.getpid()]
    for member in family:
        family += [pid for pid, (parent, _) in table.items() if parent == member]
    return sum(table[pid][1] for pid in family) / os.sysconf("SC_CLK_TCK")


def measure(request: Request) -> tuple[dict[str, float], dict[str, str]]:
    """Run a check, and return the figures and the outcomes of head's suites."""
    began, figures, outcomes = {}, dict.fromkeys(("wall", "cpu", "tests", "reused"), 0.0), {}

    def listen(event: Event) -> None:
        if isinstance(event, StepStarted):
            began[event.name] = time.monotonic(), cpu_seconds()
        elif isinstance(event, StepFinished) and event.step.side == "head" and event.step.cases:
            step = event.step
            figures["wall"] += time.monotonic() - began[step.name][0]
            figures["cpu"] += cpu_seconds() - began[step.name][1]
            figures["tests"] += len(step.cases)
            figures["reused"] += sum(case.reused for case in step.cases)
            outcomes.update({f"{step.name} {case.name}": case.outcome for case in step.cases})

    report = check(request, listen)
    if not outcomes:
        raise SystemExit(f"no test ran: {report.errors} {report.findings}")
    print(*report.notices, *(step.why for step in report.steps if step.cases), sep="\n", flush=True)
    return figures, outcomes


def summary(rows: list[dict]) -> str:
    """Return the totals of these commits as text."""
    reused, tests = (sum(row["change"][key] for row in rows) for key in ("reused", "tests"))
    differing = sum(len(row["differing"]) for row in rows)
    lines = [f"{len(rows)} commits: {reused:.0f} of {tests:.0f} tests reused, {differing} outcomes differ"]
    for clock in ("wall", "cpu"):
        change, target, full = (sum(row[run][clock] for row in rows) for run in ("change", "target", "full"))
        lines.append(
            f"{clock}: full {full:.1f} s, change {change:.1f} s, target {target:.1f} s; "
            f"saving {1 - change / full:.0%}, with tracing {1 - (change + target - full) / full:.0%}"
        )
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("repository", "configuration", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--commits", type=int, default=30)
    parser.add_argument("--seconds", type=float, default=math.inf)
    args = parser.parse_args()
    root, plain, text = args.work / "checkout", args.work / "plain.toml", args.configuration.read_text()
    results, deadline = args.work / "results.jsonl", time.monotonic() + args.seconds
    root.mkdir(parents=True, exist_ok=results.exists())
    plain.write_text(text.replace("reuse = true", ""))
    os.environ["SEATRIAL_CACHE"] = str(args.work / "cache")

    def git(*words: str) -> str:
        identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        return subprocess.run(["git", *identity, *words], cwd=root, check=True, capture_output=True, text=True).stdout

    def commit_files_of(commit: str) -> None:
        git("read-tree", "--reset", "-u", commit)
        (root / "seatrial.toml").write_text(text)
        git("add", "--force", "seatrial.toml")
        git("commit", "--allow-empty", f"--message={commit}")

    git("init", "--initial-branch=main")
    git("fetch", "--update-shallow", str(args.repository), "HEAD")
    first, *commits = git("rev-list", "--first-parent", "--reverse", f"-{args.commits + 1}", "FETCH_HEAD").split()
    common = {"directory": root, "everything": True, "store": str(args.work / "store")}
    if not results.exists():
        commit_files_of(first)
        print("the first record:", measure(Request(**common, save=True))[0])
        results.touch()
    rows = [json.loads(line) for line in results.read_text().splitlines()]
    for commit in commits[len(rows) :]:
        if time.monotonic() > deadline:
            break
        git("switch", "--force-create", "change")
        commit_files_of(commit)
        change, with_reuse = measure(Request(**common))
        git("switch", "--force-create", "main")
        target, traced = measure(Request(**common, save=True))
        full, expected = measure(Request(**common, config=plain))
        names = sorted({*expected, *with_reuse, *traced})
        differing = [name for name in names if not expected.get(name) == with_reuse.get(name) == traced.get(name)]
        rows.append({"commit": commit, "change": change, "target": target, "full": full, "differing": differing})
        results.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        print(json.dumps(rows[-1]), summary(rows), sep="\n", flush=True)


if __name__ == "__main__":
    main()
