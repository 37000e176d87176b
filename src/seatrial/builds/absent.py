"""Tells from a failed job's log that the machine lacked something, which is never the change's fault."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seatrial.host import logs
from seatrial.host.machine_faults import has_source_error
from seatrial.model.errors import DISK_FULL, Unavailable
from seatrial.workspace.failures import StepFailed

_SIGNS = (
    (
        r"unable to find a build program",
        'CMake found no build program; install make or ninja, or add "ninja" to the requirements of the step\'s venv',
    ),
    (
        r"No CMAKE_\w+_COMPILER could be found|Could not find (the )?compiler (set|specified) in"
        r"|The CMAKE_\w+_COMPILER:|Failed to find nvcc",
        'CMake found no compiler; install one (on Debian: "apt install g++"; on Windows: Visual Studio with its C++ '
        "tools), or name it in CC, CXX or CUDACXX",
    ),
    (
        r"error sending request for url|Request failed after \d+ retries|network was disabled",
        "the package index could not be reached; check the network, or point uv at a mirror with UV_DEFAULT_INDEX",
    ),
    (r"No space left on device|Disk quota exceeded|There is not enough space on the disk", DISK_FULL),
    (
        r"Filename longer than 260 characters|exceeds the OS max path limit|The filename or extension is too long",
        "a path is too long for Windows; set SEATRIAL_CACHE to a short directory, such as C:\\st",
    ),
    (
        r"Cannot connect to (the Docker daemon|Podman)|permission denied while trying to connect to the Docker",
        'the container builder does not answer; start it, or name another in "build-image"',
    ),
    (
        r"pinging container registry|dial tcp[: ].{0,200}(no such host|i/o timeout|connection refused)|toomanyrequests"
        r"|Temporary failure resolving",
        "the image's registry or package mirror could not be reached; check the network",
    ),
)


@contextmanager
def machine_faults() -> Iterator[None]:
    """Turn a StepFailed in the block into Unavailable if its log shows that the machine lacked a tool or resource.

    Use it for jobs of CMake, uv and container builders, whose wording is known.
    """
    try:
        yield
    except StepFailed as failed:
        log = failed.failure.log
        output = logs.tail(Path(log)) if log else ""
        text = " ".join(output.split())
        for sign, message in _SIGNS:
            if re.search(sign, text) and not (message == DISK_FULL and has_source_error(output)):
                raise Unavailable(f"{message}\nlog: {log}") from None
        raise
