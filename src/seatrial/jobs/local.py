"""Jobs on this machine, one at a time, each with all of its CPUs."""

from seatrial.host import process
from seatrial.model.event import JobStarted, Listener
from seatrial.model.job import Exit, Job


def launch(listen: Listener, job: Job) -> Exit:
    listen(JobStarted(job.label, job.log))
    return process.supervise(job)


def start(listen: Listener, job: Job) -> process.Running:
    """For a job that its step will pause. The caller closes it."""
    listen(JobStarted(job.label, job.log))
    return process.Running(job)
