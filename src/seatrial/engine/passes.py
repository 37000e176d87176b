"""Decides whether a suite with `reuse` skips tests or records them in this run, and where its passes are stored."""

import time
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial

from seatrial.builds.fingerprints import digest
from seatrial.config import graph
from seatrial.config.limits import metrics_of
from seatrial.config.settings import Step
from seatrial.engine.plan import PreparedCheck
from seatrial.engine.request import Request
from seatrial.engine.store import RunStore
from seatrial.host import ci, machine, signals
from seatrial.reuse import variables
from seatrial.workspace import Workspace
from seatrial.workspace.pick import PassStore

# The target's newest commits may not have been checked yet, so this many are searched for a record.
_COMMITS = 20


def offered(prepared: PreparedCheck, request: Request, store: RunStore, step: Step, work: Workspace) -> Workspace:
    """Return the workspace of a step. A suite with `reuse` gets steady variables, and on head the store of passes."""
    if not getattr(step, "reuse", False):
        return work

    @cache
    def env_for(share: Fraction) -> Mapping[str, str]:
        return variables.steady(work.env_for(share), [*step.env, *work.variant_variables])

    steady = replace(work, env_for=env_for)
    if not work.is_head or not (store.writes or _may_skip_tests(prepared, request)):
        return steady
    if reason := _why_all_tests_run(prepared, step, work):
        work.notes.notices.append(f"reuses no test, since {reason}")
        return steady
    # Paths are a part of every record, so those of another kind of machine or another directory are of no use.
    prefix = f"passes/{digest((prepared.plan.variant, step.name, machine.describe(), str(work.side)))}"

    def write(data: bytes) -> None:
        # Each shard, and each further run of the commit, adds a record.
        with signals.deferred(False):
            store.write(f"{prefix}/{prepared.plan.change.head}/{time.time_ns()}.gz", data)

    read = list if request.no_cache else partial(_latest_records, prepared, store, prefix)
    return replace(steady, passes=PassStore(read, write if store.writes else None))


def _may_skip_tests(prepared: PreparedCheck, request: Request) -> bool:
    """Tell whether the run is a plain check of a change. The target's own runs skip nothing, even without --save."""
    change = prepared.plan.change
    is_of_target = (change.head == change.base and not change.dirty) or ci.protected_branch() is not None
    return not (is_of_target or request.is_partial or request.is_replay or request.no_cache or request.repeat > 1)


def _why_all_tests_run(prepared: PreparedCheck, step: Step, work: Workspace) -> str | None:
    """Return why the suite's tests have to run whatever their inputs are, or None."""
    reasons = {
        "its metrics are read from what the tests print": bool(metrics_of(step)),
        "another step reads its output": any(step.name in graph.reads(one) for one in prepared.gate.head.values()),
        "tests on a cluster are not traced": not work.pool.is_local,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def _latest_records(prepared: PreparedCheck, store: RunStore, prefix: str) -> list[bytes]:
    """Return the records of the base, or else of the nearest commit before it that has any."""
    commits = prepared.repo.line("rev-list", "--first-parent", f"-{_COMMITS}", prepared.plan.change.base, "--")
    # A store that does not answer must not make Ctrl-C wait.
    with signals.deferred(False):
        return next(filter(None, (store.read_all(f"{prefix}/{commit}") for commit in commits.split())), [])
