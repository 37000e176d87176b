"""200 sleeping tests of mixed needs on 8 pretend devices: the time over the lower bound, beside ctest and the scripts.

Each of 40 suites is scaled to a bound of 40 s, and really run twice by each runner, timed from the command's start.
The tests only sleep, so the suites overlap, starting a few seconds apart. The scripts' three phases are worked out, and
seatrial's scheduler also runs under a simulated clock, which leaves out the cost of starting processes.

The targets are 1.2 times the bound and, once durations are known, 1.05 times the bound and 1.005 times ctest's time.
The scheduler was designed on other seeds.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from suites import DEVICES, generate, lower_bound, simulate, three_phases

CTEST = Path(sys.executable).with_name("ctest")
SUITES, BOUND, STAGGER = 40, 40, 7
IDS = [str(number) for number in range(DEVICES)]


def write(directory, tests):
    lines = []
    for number, test in enumerate(tests):
        groups = f"gpus:{test.size * 100}" if test.size < 1 else f"{test.size},gpus:100"
        # ctest would starve a test that wants every device, and RUN_SERIAL is the usual way around that.
        need = "RUN_SERIAL ON" if test.size == DEVICES else f"RESOURCE_GROUPS {groups}"
        lines += [f"add_test(t{number} sleep {test.seconds:.4f})", f"set_tests_properties(t{number} PROPERTIES {need})"]
    (directory / "CTestTestfile.cmake").write_text("\n".join(lines))
    gpus = [{"id": one, "slots": 100} for one in IDS]
    (directory / "gpus.json").write_text(json.dumps({"version": {"major": 1, "minor": 0}, "local": [{"gpus": gpus}]}))


def really(tests, command):
    """The first run has no history."""
    ratios = []
    with tempfile.TemporaryDirectory() as directory:
        write(Path(directory), tests)
        # Each suite has its own pretend devices, for which no other may wait.
        env = os.environ | {"SEATRIAL_CACHE": f"{directory}/cache", "SEATRIAL_LOCKS": directory}
        # Without bytecode, each start would compile seatrial.
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        for _ in range(2):
            began = time.monotonic()
            subprocess.run(command, cwd=directory, env=env, check=True, stdout=subprocess.DEVNULL)
            ratios.append((time.monotonic() - began) / lower_bound(tests))
    return ratios


def both(seed, turn):
    time.sleep(STAGGER * turn)
    tests = generate(seed, BOUND)
    ctest = [CTEST, "-j", "32", "--resource-spec-file", "gpus.json"]
    seatrial = [sys.executable, "-m", "seatrial", "test", ".", "--devices", ",".join(IDS)]
    return {
        "three phases": [three_phases(tests) / BOUND] * 2,
        "ctest": really(tests, ctest),
        "seatrial": really(tests, seatrial),
        "seatrial, simulated": [simulate(tests) / BOUND, simulate(tests, [test.seconds for test in tests]) / BOUND],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", type=int, default=SUITES, help="the first takes 3 minutes, and each other 7 s more")
    parser.add_argument("--results", type=Path, help="a file for the results, to which a later run can add suites")
    args = parser.parse_args()
    suites = json.loads(args.results.read_text()) if args.results and args.results.exists() else []
    with ThreadPoolExecutor(args.suites) as threads:
        suites += threads.map(both, range(len(suites), args.suites), itertools.count())
    if args.results:
        args.results.write_text(json.dumps(suites))
    print(f"{'median (worst)':22} no history      history")
    for name in suites[0]:
        columns = zip(*(suite[name] for suite in suites), strict=True)
        print(f"{name:22}", "   ".join(f"{median(ratios):.3f} ({max(ratios):.3f})" for ratios in columns))
    beside = [suite["seatrial"][1] / suite["ctest"][1] for suite in suites]
    print(f"with history, seatrial takes {median(beside):.4f} ({max(beside):.4f}) times ctest's time (target 1.005)")


if __name__ == "__main__":
    main()
