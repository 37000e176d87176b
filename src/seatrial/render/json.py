"""A report or a plan as JSON."""

import json
import math

import msgspec

from seatrial.model.report import Plan, Report


def render(value: Report | Plan) -> str:
    return json.dumps(_finite(msgspec.to_builtins(value)), indent=2) + "\n"


def _finite(value: object) -> object:
    """JSON has no nan or inf, so they are written as strings."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
