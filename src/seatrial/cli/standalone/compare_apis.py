"""Runs `seatrial api` on two wheels, requirements, directories or spec files, with no git and no configuration."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import Struct

from seatrial.builds import module_probe, venv
from seatrial.cli.standalone.api_sources import Source
from seatrial.engine import standalone
from seatrial.engine.journal import Journal
from seatrial.host import cache, environment, logs
from seatrial.jobs.pool import Pool
from seatrial.kinds.api import names
from seatrial.kinds.api import observe as api
from seatrial.kinds.api.differences import compare as compare_apis
from seatrial.kinds.api.model import Api
from seatrial.kinds.api.settings import PublicApi
from seatrial.model.change import Side
from seatrial.model.devices import Devices
from seatrial.model.errors import Unavailable
from seatrial.model.event import Listener
from seatrial.model.finding import Finding
from seatrial.model.observation import Observation
from seatrial.model.report import Problem, Report
from seatrial.workspace import Workspace
from seatrial.workspace.failures import StepFailed


class ApiRequest(Struct, frozen=True, kw_only=True):
    """The arguments of one `seatrial api` command."""

    step: PublicApi
    # If there is no base, head's API is read and not compared.
    sources: Mapping[Side, Source]
    extras: Sequence[str]
    python: str | None
    spec_to_write: Path | None


def compare(request: ApiRequest, rerun_command: str, listen: Listener) -> Report:
    """Read the API of each source, and return the report of their differences. Write head's API.spec if asked."""
    step, pool, env = request.step, Pool(Devices(), None, listen), environment.inherited()

    def observe(journal: Journal, directory: Path) -> list[Finding]:
        """Read and compare both APIs, note errors and notices in the journal, and return the findings."""
        installed: dict[Side, set[str]] = {}

        def observe_side(side: Side, source: Source) -> Observation:
            """Return an observation that holds one side's API, from its spec file or by importing it."""
            work = standalone.workspace(step, pool, directory / side / "out", directory / side)
            work = replace(work, env_for=lambda _: env)
            found, installed[side] = (source.api, set()) if source.api else _install_and_walk(request, source, work)
            return Observation(details=found, remark=api.summary(found))

        for side, source in request.sources.items():
            standalone.observe(journal, step, side, pool, partial(observe_side, side, source))
        old, new = (journal.observations.get((step.name, side), Observation()).details for side in ("base", "head"))
        findings = compare_apis(step.name, old, new) if old and new else []
        journal.errors += _import_problems(step, old, new, findings)
        journal.notices += _base_only_notices(installed)
        if new and request.spec_to_write and not journal.errors:
            api.write_spec(new, request.spec_to_write)
            journal.notices.append(f"wrote {request.spec_to_write}")
        return [finding for finding in findings if finding.code != "failed"]

    return standalone.run(step, observe, lambda _: rerun_command, listen)


def _install_and_walk(request: ApiRequest, source: Source, work: Workspace) -> tuple[Api, set[str]]:
    """Install the source if needed, import it, and return its API and the names of the installed packages."""
    work.out.mkdir(parents=True)
    requirements = [*filter(None, [source.requirement]), *request.extras]
    try:
        python = module_probe.interpreter(work, request.python or work.python, fresh=bool(requirements))
        venv.install(work, requirements)
        installed = work.out.glob("[lL]ib/**/site-packages/*.dist-info")
        packages = {path.name.partition("-")[0].lower() for path in installed}
        return api.walk(request.step, work, python, source.directory), packages
    except StepFailed as failed:
        log = failed.failure.log
        what = f"could not install {', '.join(requirements)}: " if failed.failure.subject == "install" else ""
        details = f"\n{logs.excerpt(log)}\nlog: {log}" if log else ""
        raise Unavailable(f"{what}{failed.failure.message}{details}") from None
    finally:
        # An environment may be gigabytes, and a run's directory is kept for its logs.
        with suppress(OSError):
            cache.remove(work.out)


def _import_problems(step: PublicApi, old: Api | None, new: Api | None, findings: list[Finding]) -> list[Problem]:
    """Return a problem for each module that fails to import. In this command that is an error, and not a finding."""
    apis = {"the base": old, "head": new}
    failing = {side: names.broken_modules(one, unlisted=False) for side, one in apis.items() if one}
    if new:
        newly_failing = {finding.subject for finding in findings if finding.code == "failed"}
        unlisted = names.broken_modules(new, unlisted=True)
        failing["head"] |= {name: why for name, why in unlisted.items() if name in newly_failing}
    return [
        Problem(step=step.name, message=f"on {side}: {module_probe.does_not_import(name, why)}")
        for side, modules in failing.items()
        for name, why in modules.items()
    ]


def _base_only_notices(installed: Mapping[Side, set[str]]) -> list[str]:
    """Return a notice of the packages that were installed only for the base, or an empty list.

    A package often offers more where an optional dependency happens to be installed.
    """
    if len(installed) < 2 or not all(installed.values()):
        return []
    lost = ", ".join(sorted(installed["base"] - installed["head"]))
    return [f"only the base needs {lost}; if findings come of that, give both sides those with --with"] if lost else []
