"""Pausing and resuming a real job."""

import os
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest

from seatrial.host.process import Supervisor
from seatrial.model.job import Job

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="it needs fork and quick pauses")]

FORKS = """
import os
held = b"x" * 1_000_000_000
for _ in range(30):
    if os.fork() == 0:
        os._exit(0)
    os.wait()
    os.write(1, b"forked\\n")
"""


def test_a_process_that_is_born_during_a_pause_is_resumed_too(tmp_path):
    argv = (sys.executable, "-S", "-c", FORKS)
    job = Job(label="forks", argv=argv, cwd=tmp_path, env=dict(os.environ), log=tmp_path / "log", timeout=120)
    with closing(Supervisor()) as supervisor:
        supervisor.start(job)
        while not (ended := supervisor.poll(0.003)):
            supervisor.pause()
            size = job.log.stat().st_size
            supervisor.resume()
            # As in lockstep, the next pause comes only after more output.
            while not supervisor.poll(0.001) and job.log.stat().st_size == size:
                pass
    assert ended.message == "exit 0"


def test_the_busiest_process_wakes_on_one_cpu_and_keeps_all():
    from seatrial.host.supervisor import _posix_cpu, _posix_table

    allowed = os.sched_getaffinity(0)
    code = "import sys, time\nwhile time.process_time() < float(sys.argv[1]): pass\nprint(flush=True)\nsys.stdin.read()"
    start = partial(subprocess.Popen, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with start([sys.executable, "-Sc", code, "0"]) as idle, start([sys.executable, "-Sc", code, "0.3"]) as busy:
        assert idle.stdout.readline() == busy.stdout.readline() == b"\n"
        table, pids = _posix_table.read(), (0, idle.pid, busy.pid)
        with _posix_cpu.waking_on_first_cpu({pid: table[pid] for pid in pids[1:]}):
            own, others, first = map(os.sched_getaffinity, pids)
        assert (len(first), others, own) == (1, allowed, allowed - first or allowed)
        assert list(map(os.sched_getaffinity, pids)) == [allowed] * 3
