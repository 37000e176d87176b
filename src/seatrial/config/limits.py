"""A metric's limits as numbers, with the defaults filled in."""

import math
import re

from msgspec import Struct

from seatrial.config.settings import Bench, Metric, Step

DEFAULT_CATCH = 0.05
_BYTES = {"B": 1, "KB": 10**3, "MB": 10**6, "GB": 10**9, "KIB": 2**10, "MIB": 2**20, "GIB": 2**30}
_AMOUNT = re.compile(r"\s*(\d{1,15}(?:\.\d+)?)\s*(%|[A-Za-z]+)\s*")


class Limits(Struct, frozen=True, kw_only=True):
    higher_is_better: bool
    min: float | None
    max: float | None
    # A fraction of the base's value, or, when not `relative`, a difference from it.
    catch: float | None
    tolerate: float
    relative: bool


def metrics_of(step: Step) -> dict[str, Metric]:
    """A wheel is always weighed, and a benchmark that names no metric is timed as a whole."""
    implied = () if isinstance(step, Bench) and step.metric else step.built_in
    return {name: Metric(name) for name in implied} | step.metric


def limits_of(step: Step, metric: Metric) -> Limits:
    """Raises ValueError for limits that cannot be read or cannot hold."""
    paired = isinstance(step, Bench)
    low, high = _bound("min", metric.min), _bound("max", metric.max)
    if low is not None and high is not None and low > high:
        raise ValueError('has "min" above "max"; swap them')
    catch, relative = None, True
    if metric.catch is not None:
        catch, relative = _amount("catch", metric.catch)
    elif paired and _is_timing(metric):
        catch = DEFAULT_CATCH
    tolerate = (catch or 0) / 5
    if metric.tolerate is not None:
        tolerate, is_share = _amount("tolerate", metric.tolerate)
        if not paired or catch is None or not is_share:
            raise ValueError('has "tolerate", which is a percentage and goes with the "catch" of a benchmark')
    if paired and catch is not None and not (relative and tolerate < catch):
        raise ValueError(f'needs a "catch" that is a percentage above "tolerate" ({tolerate:.1%})')
    higher = metric.name == "throughput" if metric.higher_is_better is None else metric.higher_is_better
    return Limits(higher_is_better=higher, min=low, max=high, catch=catch, tolerate=tolerate, relative=relative)


def _is_timing(metric: Metric) -> bool:
    """A metric of unknown meaning is gated as a time unless it has a limit of its own: it must not go unchecked."""
    words = set(re.split(r"[\W_]", metric.name.lower()))
    if words & {"time", "throughput", "latency"}:
        return True
    return not words & {"loss", "memory", "size"} and metric.min is None and metric.max is None


def _amount(key: str, text: str) -> tuple[float, bool]:
    match = _AMOUNT.fullmatch(text)
    if match and match[2] == "%":
        return float(match[1]) / 100, True
    if match and match[2].upper() in _BYTES:
        return float(match[1]) * _BYTES[match[2].upper()], False
    raise ValueError(f'has {key} = "{text}"; write a percentage or a size, such as "2.5%" or "20MB"')


def _bound(key: str, value: float | str | None) -> float | None:
    if value is None:
        return None
    number, is_share = _amount(key, value) if isinstance(value, str) else (value, False)
    if is_share or not math.isfinite(number):
        raise ValueError(f'needs a finite number or a size for "{key}"; for a limit relative to the base, use "catch"')
    return number
