"""Defines the exception with which a step fails, and makes a failure from the exit of a job."""

from seatrial.model.job import Exit
from seatrial.model.observation import Failure


class StepFailed(Exception):
    """Raised when a step fails through the project's fault, as opposed to the machine's, such as an absent tool."""

    def __init__(self, subject: str, message: str, ended: Exit | None = None) -> None:
        super().__init__(message)
        self.failure = failure_of(subject, message, ended)


def failure_of(subject: str, message: str, ended: Exit | None = None) -> Failure:
    """Return a Failure with this subject and message, and with the job's duration and log if `ended` is given."""
    if ended is None:
        return Failure(subject=subject, message=message)
    return Failure(subject=subject, message=message, seconds=ended.seconds, log=str(ended.log))
