"""Runs pytest and reports as it goes, one JSON object a line, so that a crash loses nothing that came before.

    run_pytest.py REQUEST

REQUEST is a JSON file with "args", the paths "events", "src" and "outputs" (the directory that holds every step's own),
and "batches": null to only collect, else lists of ids. Then there are also "own" (ids to run first), "tickets" (the
file through which processes share out the batches), "unwanted" (files that need not be collected), "listed" (the ids
with parameters, as the listing had them), "worker" (null, or its "id", the "count" of workers and their "temporary"
directory), "encores" (by id, how often a test runs again while it fails) and "stop_at_failure". "own_variables" names
those that were set only for Python's start, and "only_files", unless null, the only files to collect, each with the
only names to collect at its top, if any. A process of a suite with `reuse` "is_isolated", and may look only at the
"isolated_files", if there are any. "saved_bytecode", unless null, holds the arguments of `SavedBytecode`.

With "next_request" and "next_events", a process that has collected waits for a second request in the first of those
files, and goes on with that.

Events: {"collected": [[id, file, devices marker, names of markers, xdist group, reasons of declared skips]],
"measures_coverage": bool, "xdist_workers": value of -n}, {"unstable": ids that this process spells otherwise},
{"batch": number}, {"start": id}, {"stopped": true}, {"fixture": whose teardown failed, "output": ...},
{"stray": text}, {"waiting": true}, {"needs_other_files": true}, {"absent": "pytest"} and
{"name": id, "outcome": ..., "seconds": ..., "attempts": ..., "message": ..., "output": ..., "signature": ...,
"collector": bool}.
"""

from __future__ import annotations

import contextlib
import importlib
import inspect
import json
import os
import sys
from typing import Any

HERE = os.path.dirname(os.path.realpath(__file__))


def main(request: dict[str, Any], files: contextlib.ExitStack) -> int:
    """Run pytest with seatrial's plugins, to collect tests or to run batches of them, and return its exit code."""
    # As the `pytest` command has it: neither this script's directory nor the working directory is importable.
    path = [entry for entry in sys.path if entry != HERE]
    sys.path[:] = [HERE, *path]
    report, lane, ids, worker, snapshots, bytecode = (
        importlib.import_module(f"seatrial_pytest.{name}")
        for name in ("report", "lane", "ids", "worker", "snapshots", "bytecode")
    )
    sys.path[:] = path
    report.REQUEST.update(request)
    for name in request["own_variables"]:
        os.environ.pop(name, None)
    try:
        import pytest
    except ModuleNotFoundError:
        report.emit(absent="pytest")
        raise
    # The hooks are marked here and not with decorators, since pytest may be absent.
    for hook in filter(inspect.isgeneratorfunction, vars(report.Reporter).values()):
        pytest.hookimpl(hookwrapper=True)(hook)
    pytest.hookimpl(hookwrapper=True, trylast=True)(lane.Lane.pytest_runtest_call)
    pytest.hookimpl(tryfirst=True)(lane.Lane.pytest_runtestloop)
    pytest.hookimpl(tryfirst=True)(ids.SortedSets.pytest_generate_tests)
    pytest.hookimpl(tryfirst=True)(worker.Worker.pytest_cmdline_main)
    pytest.hookimpl(trylast=True)(worker.Worker.pytest_sessionstart)
    plugins = [report.Reporter(), ids.SortedSets(), snapshots.Snapshots()]
    pytest.hookimpl(tryfirst=True)(lane.UnwantedFiles.pytest_pycollect_makeitem)
    pytest.hookimpl(tryfirst=True)(lane.UnwantedFiles.pytest_ignore_collect)
    plugins += [lane.UnwantedFiles()] if hasattr(pytest, "version_tuple") else []
    plugins += [lane.SizeBlindStart()] if request.get("isolated_files") else []
    plugins += [bytecode.SavedBytecode(*request["saved_bytecode"])] if request["saved_bytecode"] else []
    from_wheel = sys.modules.get("_seatrial_from_wheel")
    if from_wheel:
        sys.meta_path.append(from_wheel.LeftOutTests(request["src"]))
    if request["batches"] is None and "next_request" not in request:
        code = pytest.main([*request["args"], "--collect-only", "-qq"], plugins=plugins)
    else:
        plugins += [worker.Worker(**request["worker"])] if request.get("worker") else []
        code = pytest.main(request["args"], plugins=[*plugins, lane.Lane(files)])
    for stray in from_wheel.strays()[:1] if from_wheel else ():
        report.emit(stray=stray)
    return int(code)


if __name__ == "__main__":
    with open(sys.argv.pop(), encoding="ascii") as request_file:
        REQUEST = json.load(request_file)
    with open(REQUEST["events"], "a", encoding="ascii") as REQUEST["events"], contextlib.ExitStack() as FILES:
        sys.exit(main(REQUEST, FILES))
