"""Decides which earlier output a build step is offered to build on.

A partial run offers any. A full check offers only an environment, which its step then holds against a new resolution.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

from seatrial.builds.fingerprints import digest
from seatrial.config import graph
from seatrial.config.kind import Role
from seatrial.config.settings import Step
from seatrial.engine.slot import Slot
from seatrial.host import kept_output
from seatrial.host.kept_output import KeptOutput
from seatrial.model.folder import FILE_NAME, from_root
from seatrial.workspace import Workspace

# Shells and terminals set these anew for each command or window.
_PASSING_VARIABLES = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|WINDOWID|STY|GPG_TTY|(TERM|ITERM|TMUX|SSH|XDG_SESSION|VSCODE|WT|KITTY)(_\w+)?"
)


def offered(work: Workspace, step: Step, slot: Slot, *, is_parallel: bool) -> Workspace:
    """Return the step's workspace with its kept output, if it is a build and the run uses caches."""
    if step.kind.role is not Role.BUILD or not slot.caches:
        return work
    keys = slot.keys()
    variables = digest(_lasting(work.env))
    unread = {from_root(work.folder, path) for path in keys.inputs.ignored | {FILE_NAME}}
    claim, recipe = step.kind.claim(step), _recipe(step, slot)
    runs_alone = claim.alone or not is_parallel
    kept = KeptOutput(
        slot.checkout, work.out, recipe, variables, unread, runs_alone=runs_alone, keeps_output=claim.keeps_output
    )
    if slot.is_partial or "environment" in step.kind.provides(step):
        kept.take_over()
    kept_output.forget(work.out)
    return replace(work, kept=kept)


def _recipe(step: Step, slot: Slot) -> str:
    """Return a digest of the step's settings and of its dependencies' outputs, which is random if those are unknown."""
    keys = slot.keys()
    if keys.reads_the_unknown(step.name):
        return os.urandom(16).hex()
    versions = []
    for name in graph.transitive_dependencies(slot.steps, [step.name]):
        record = kept_output.read(slot.out(name))
        versions.append(record.version if record else keys.key(name))
    return digest((keys.settings_key(step.name), versions))


def _lasting(variables: Mapping[str, str]) -> list[tuple[str, str]]:
    """Return the variables that stay the same from one command of a user to the next, unless the user sets them."""
    return sorted((name, value) for name, value in variables.items() if not _PASSING_VARIABLES.fullmatch(name))
