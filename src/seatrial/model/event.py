"""What progress displays hear while a run goes on."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from seatrial.model.report import Plan, Sides, StepReport


class Planned(Struct, frozen=True):
    plan: Plan


class Waiting(Struct, frozen=True):
    message: str


class StepStarted(Struct, frozen=True):
    name: str
    side: Sides


class JobStarted(Struct, frozen=True):
    label: str
    log: Path


class StepFinished(Struct, frozen=True):
    step: StepReport


Event = Planned | Waiting | StepStarted | JobStarted | StepFinished
Listener = Callable[[Event], None]
