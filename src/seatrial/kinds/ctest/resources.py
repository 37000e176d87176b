"""Works out which resources a CTest test needs, and the variables that tell it which devices it got."""

import re
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

from seatrial.kinds.ctest.model import Properties, Requirement
from seatrial.model.devices import WHOLE, Devices, Need

# By RAPIDS' convention a device has 100 slots.
_SLOTS_PER_DEVICE = 100
_LARGEST_SCRIPT_BYTES = 100_000
_DEVICE_TYPES = ("gpu", "npu", "xpu", "ipu", "device", "accelerator")
_RUN_TYPES = {"RUN_TYPE=EXCLUSIVE": Need(exclusive=True), "RUN_TYPE=DIST": Need(shares=(WHOLE, WHOLE))}


def _device_groups(test: Properties, family: str) -> list[list[Requirement]]:
    """Return the test's RESOURCE_GROUPS with only their device requirements, leaving out empty groups."""
    groups = (
        [one for one in group.requirements if one.type.removesuffix("s") in (*_DEVICE_TYPES, family)]
        for group in test.resource_groups
    )
    return [group for group in groups if group]


def requested_shares(test: Properties, family: str) -> list[Fraction]:
    """Return the share of a device that each of the test's device requirements asks for."""
    return [Fraction(max(1, one.slots), _SLOTS_PER_DEVICE) for group in _device_groups(test, family) for one in group]


def _pack(shares: Sequence[Fraction], devices: int) -> tuple[list[int], list[Fraction]]:
    """Spread the shares over so many devices at most. Return each share's device, and the total on each device.

    As under ctest, requirements share a device where there are too few. If they do not fit, each keeps its own.
    """
    if 0 < devices < len(shares):
        places, totals = [0] * len(shares), [Fraction(0)] * devices
        for index in sorted(range(len(shares)), key=lambda index: -shares[index]):
            places[index] = totals.index(min(totals))
            totals[places[index]] += shares[index]
        if max(totals) <= WHOLE:
            return places, totals
    return list(range(len(shares))), list(shares)


def declared_devices(test: Properties, devices: Devices) -> Need | None:
    """Return what the test asks of these devices by RESOURCE_GROUPS or a RUN_TYPE label, or else None."""
    if shares := requested_shares(test, devices.family):
        return Need(shares=tuple(_pack(shares, devices.most_for_one_job)[1]))
    labels = {label.partition(":")[0] for label in test.labels}
    return next((need for label, need in _RUN_TYPES.items() if label in labels), None)


def non_device_types(test: Properties, family: str) -> set[str]:
    """Return the resource types in the test's RESOURCE_GROUPS that are not devices."""
    types = {one.type for group in test.resource_groups for one in group.requirements}
    return types - {one.type for group in _device_groups(test, family) for one in group}


def full_need(test: Properties, family: str, devices: Need) -> Need:
    """Return the need for `devices` with the test's CPUs, RUN_SERIAL and resource locks added.

    Nobody knows how much there is of a resource that is not a device, so it becomes a lock and its users run one at a
    time.
    """
    others = non_device_types(test, family)
    return Need(
        shares=devices.shares,
        exclusive=devices.exclusive,
        cpus=max(1, test.processors),
        alone=test.run_serial,
        locks=frozenset((*test.resource_lock, *(f"resource {name}" for name in others))),
    )


def selects_devices_itself(command: Sequence[str], cwd: Path, variable: str) -> bool:
    """Tell whether the command, or a script that it names, sets the visibility variable from the resource groups.

    The launcher of RAPIDS does. It needs the machine's ids, since its value replaces seatrial's.
    """
    # Lines of comment are left out of scripts.
    texts = list(command)
    for word in command:
        # cmake takes a script as -P=FILE too.
        with suppress(OSError, ValueError):
            file = cwd / word.removeprefix("-P=")
            is_small = file.is_file() and file.stat().st_size < _LARGEST_SCRIPT_BYTES
            # Most such files are programs, and decoding one would delay every test's start.
            if is_small and b"CTEST_RESOURCE_GROUP" in file.read_bytes():
                texts.append(re.sub(r"(?m)^\s*#.*", "", file.read_text(encoding="utf-8-sig", errors="replace")))
    name = re.escape(variable)
    in_cmake, in_python = rf"(?i:set)\s*\(\s*ENV\{{{name}\}}", rf"{name}[\"']\]\s*=(?!=)"
    in_shell = rf"(?:^|[;&|(]|\b(?:export|env|then|do)\b)[ \t]*{name}="
    assignment = re.compile(f"{in_cmake}|{in_python}|{in_shell}", re.MULTILINE)
    return any("CTEST_RESOURCE_GROUP" in text and assignment.search(text) for text in texts)


def variables(test: Properties, family: str, ids: Sequence[str]) -> dict[str, str]:
    """Return the CTEST_RESOURCE_GROUP_* environment variables that tell the test which devices it got.

    `ids` are in the order of the need's shares. Without any there are no variables, as with ctest and no resource file.
    """
    groups = _device_groups(test, family) if ids else []
    unused_ids = (ids[place] for place in _pack(requested_shares(test, family), len(ids))[0])
    env = {"CTEST_RESOURCE_GROUP_COUNT": str(len(groups))} if groups else {}
    for number, group in enumerate(groups):
        prefix = f"CTEST_RESOURCE_GROUP_{number}"
        env[prefix] = ",".join(sorted({one.type for one in group}))
        for one in group:
            name, entry = f"{prefix}_{one.type.upper()}", f"id:{next(unused_ids)},slots:{one.slots}"
            env[name] = f"{env[name]};{entry}" if name in env else entry
    return env
