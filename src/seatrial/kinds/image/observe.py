"""Writes a Dockerfile and its context for a wheel, and on request builds the image and smoke-tests it."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from seatrial.builds import venv
from seatrial.builds.absent import machine_faults
from seatrial.config import commands, graph, placeholders
from seatrial.config.settings import as_text
from seatrial.host import environment, secrets, toolchain
from seatrial.kinds.image import dockerfile
from seatrial.kinds.image.settings import BUILDERS, Image
from seatrial.model.errors import Unavailable, UsageError
from seatrial.model.observation import Observation
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed

_REMOVAL_TIMEOUT = 120


def preflight(step: Image, variables: Mapping[str, str]) -> None:
    """Refuse, before anything is built, to write a secret into the Dockerfile."""
    for secret in _secrets_of_image(step, variables):
        raise UsageError(f"would write {secret} into a Dockerfile; give it to the container when that starts")


def _secrets_of_image(step: Image, variables: Mapping[str, str]) -> Iterator[str]:
    """Yield a name for each secret that the step's settings hold or refer to, for an error message."""
    known = secrets.known().labels
    for text in graph.all_texts(step):
        for name in placeholders.variables(text):
            value = variables.get(name, "")
            if environment.is_token(name) or secrets.secrets_in_variable(name, value) or os.fsencode(value) in known:
                yield name
        if secrets.url_passwords(placeholders.expand(text, str, variables)):
            yield "a URL with a password"
    for name, setting in step.env.items():
        if secrets.secrets_in_variable(name, placeholders.expand(as_text(setting), str, variables)):
            yield name


def observe(step: Image, work: Workspace) -> Observation:
    """Write the Dockerfile and its context, and if a builder is asked for, build the image and try it."""
    context = work.out / "context"
    context.mkdir()
    try:
        text = dockerfile.release_dockerfile(_contents(step, work, context))
        (context / "Dockerfile").write_text(text, "utf-8", newline="\n")
        tag = dockerfile.image_name(work.expand(step.tag)) if step.tag and work.is_head else None
    except ValueError as error:
        raise StepFailed("Dockerfile", str(error)) from None
    # Secrets have been refused, and a marker in place of a word that merely equals one would break the build.
    work.keep(context, masked=False)
    # The step's `env` is for the image's containers, and not for the builder.
    inherited = work.inherited_env()
    work = replace(work, env_for=lambda _: inherited)
    builder = _find_builder(step, work)
    if builder is None:
        skipped = "build and try" if step.smoke else "build"
        return Observation(remark=f"wrote the Dockerfile; build-image = true would {skipped} it")
    name = f"localhost/seatrial-{os.urandom(6).hex()}"
    with ExitStack() as stack, machine_faults():
        _build_image("build image", builder, name, context, work, stack)
        for number, (label, argv) in enumerate(work.commands(step.smoke), start=1):
            trial = work.out / f"smoke-{number}"
            trial.mkdir()
            (trial / "Dockerfile").write_text(dockerfile.smoke(name, argv), "utf-8", newline="\n")
            _build_image(label, builder, f"{name}-smoke-{number}", trial, work, stack)
        if tag:
            work.run("tag image", [builder, "tag", name, tag])
    return Observation(remark=f"built with {builder}" + (f" as {tag}" if tag else ""))


def _contents(step: Image, work: Workspace, context: Path) -> dockerfile.Contents:
    """Copy the wheel and requirement files into the build context, and return what the Dockerfile needs."""
    (wheel,) = (work.out.with_name(step.wheel) / "dist").glob("*.whl")
    shutil.copy(wheel, context)
    files, install = [wheel.name], [f"{dockerfile.FILES}/{wheel.name}"]
    for entry in venv.entries(map(work.expand, step.requirements)):
        requirement = entry[-1]
        if not venv.is_file(entry):
            install += entry
        elif (work.src / requirement).is_file():
            if secrets.url_passwords((work.src / requirement).read_text(errors="replace")):
                raise ValueError(f"{requirement} has a URL with a password, which the image would keep; take it out")
            files.append(f"requirements-{len(files)}.txt")
            shutil.copy(work.src / requirement, context / files[-1])
            option = "--constraint" if venv.is_constraints_file(entry) else "--requirement"
            install += [option, f"{dockerfile.FILES}/{files[-1]}"]
        else:
            raise ValueError(f"there is no file {requirement}")
    return dockerfile.Contents(
        base=work.expand(step.base),
        env={name: work.expand(as_text(value)) for name, value in step.env.items()},
        packages=[work.expand(package) for package in step.packages],
        files=files,
        install=install,
        setup=[argv for _, argv in work.commands(step.setup)],
        cmd=[work.expand(word) for word in commands.split(step.cmd)] if step.cmd else None,
    )


def _find_builder(step: Image, work: Workspace) -> str | None:
    """Return the name of the container builder to use, or None if the step asks for no image."""
    asked = work.expand(as_text(step.build_image))
    if asked == "false":
        return None
    if asked not in ("true", *BUILDERS):
        raise UsageError(f'"build-image" must be true, false or one of {", ".join(BUILDERS)}, and is "{asked}"')
    wanted = BUILDERS if asked == "true" else [asked]
    if found := next((name for name in wanted if toolchain.find(name, work.env)), None):
        return found
    raise Unavailable(
        f'no container builder is on PATH; install {" or ".join(wanted)} (on Debian: "apt install buildah"), '
        "or set build-image = false to get the Dockerfile alone"
    )


def _build_image(label: str, builder: str, name: str, context: Path, work: Workspace, stack: ExitStack) -> None:
    """Build the image `name` from the context, and register its removal on `stack`.

    No cached layer is used, since one would hide that a package can no longer be installed.
    """
    work.run(label, [builder, "build", "--no-cache", "--force-rm", "--tag", name, "."], cwd=context)
    stack.callback(work.attempt, "remove image", [builder, "rmi", name], cwd=context, timeout=_REMOVAL_TIMEOUT)
