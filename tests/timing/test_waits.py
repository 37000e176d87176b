"""How long a run slept and queued, from the supervisor's readings of real processes."""

import os
import sys
from contextlib import closing
from pathlib import Path

import pytest

from seatrial.host.process import Supervisor
from seatrial.model.job import Exit, Job
from seatrial.timing import waits
from seatrial.timing.model import Marker, Marks, Waits

SPIN = "import time\nuntil = time.monotonic() + 1.5\nwhile time.monotonic() < until: pass"


def waits_of(tmp_path, script):
    argv = ["sh", "-c", '"$@"; true', "sh", sys.executable, "-S", "-c", script]
    with closing(Supervisor()) as supervisor:
        supervisor.start(
            Job(
                label="run",
                argv=argv,
                cwd=tmp_path,
                env=dict(os.environ),
                log=tmp_path / "log",
                timeout=60,
                measured=True,
            )
        )
        return waits.of_run([supervisor.finish()], None)


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="only Linux reports scheduling")
def test_computing_is_told_from_sleeping_and_from_spinning_on_a_device(tmp_path):
    assert waits_of(tmp_path, SPIN).asleep < 0.5 < waits_of(tmp_path, "import time; time.sleep(3)").asleep
    assert waits_of(tmp_path, f"device = open('/dev/full')\n{SPIN}") is None


def ended(seconds, *readings):
    return Exit(how="exited", message="", seconds=seconds, log=Path(), cpu_readings=readings)


def test_only_the_time_of_the_steps_counts_and_only_if_readings_cover_most_of_it():
    launcher = [(second, 1, 0.0, 0.0) for second in range(10)]
    trainer = [(0, 2, 0.0, 0.0), (2, 2, 0.0, 0.0), (6, 2, 3.0, 2.0), (9, 2, 3.0, 2.0)]
    marks = Marks(marker=Marker(True, "line"), steps=[1, 2], seconds=[102, 107], pauses=[0, 0])
    assert waits.of_run([ended(100), ended(10, *launcher, *trainer)], marks) == Waits(asleep=0.25, queued=0.5)
    assert waits.of_run([ended(100), ended(10, (2, 2, 0.0, 0.0), (4, 2, 2.0, 0.0))], marks) is None


@pytest.mark.parametrize(("usual", "expected"), [(0.0, 0.08), (0.15, 0.01)], ids=["one process", "ranks"])
def test_a_sleep_that_load_sometimes_hides_counts_in_full_unless_both_sides_sleep(usual, expected):
    other = Waits(asleep=usual, queued=0.4)
    pairs = [(Waits(asleep=usual + longer, queued=0.4), other) for longer in (0.0, 0.08, 0.01)]
    assert waits.longer_sleep(pairs) == pytest.approx(expected)
