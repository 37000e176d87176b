"""Sets up the slots, pools and executor of a run, and runs its steps.

A check that selects no step never imports this module.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path

from msgspec import Struct, structs

from seatrial import kinds
from seatrial.config import commands, graph, needs, placeholders
from seatrial.config.limits import size_in_bytes
from seatrial.config.settings import Step
from seatrial.engine import passes, pools, variant_needs
from seatrial.engine.assessment import Assessor
from seatrial.engine.baselines import Baselines
from seatrial.engine.earlier_bases import earlier_slots
from seatrial.engine.executor import Executor
from seatrial.engine.graph import Graph
from seatrial.engine.journal import Journal
from seatrial.engine.manifests import Manifests
from seatrial.engine.picks import Picks
from seatrial.engine.plan import PreparedCheck
from seatrial.engine.pools import DeviceSearch, Pools
from seatrial.engine.request import Request
from seatrial.engine.runner import Runner
from seatrial.engine.slot import Slot
from seatrial.engine.store import RunStore
from seatrial.engine.writers import Writers
from seatrial.host import cache, changed_files, commits, devices, environment, eviction, remote_cache, secrets
from seatrial.jobs.launcher import spare_supervisor
from seatrial.model.change import SIDES, Side
from seatrial.model.errors import UsageError
from seatrial.model.event import Waiting
from seatrial.model.folder import FILE_NAME, is_outside

LIMIT, DEFAULT_LIMIT = "SEATRIAL_CACHE_LIMIT", "50GB"


class RunResources(Struct, frozen=True):
    """The resources that a run holds while its steps run: both sides' slots, the cache keys and the job pools."""

    slots: dict[Side, Slot]
    manifests: Manifests
    pools: Pools
    writers: Writers
    # These are the names of the steps that the plan runs, in its order.
    selected: list[str]


def execute(prepared: PreparedCheck, request: Request, journal: Journal, store: RunStore) -> None:
    """Run the planned steps, and leave all that was seen and found in the journal."""
    with spare_supervisor(), opened(prepared, request, journal) as run:
        # A partial run observes only some tests, and builds on what earlier runs have left.
        is_cached = not request.no_cache and not request.is_partial
        baselines = Baselines(run.manifests, journal, store, run.pools.with_devices.devices, run.writers)
        try:
            executor(prepared, request, journal, run, store, baselines if is_cached else None).run(run.selected)
        finally:
            baselines.save()


def executor(
    prepared: PreparedCheck,
    request: Request,
    journal: Journal,
    run: RunResources,
    store: RunStore,
    baselines: Baselines | None,
) -> Executor:
    """Put together the executor of a run."""
    nodes, offer_passes = Graph(is_parallel=prepared.gate.parallel), partial(passes.offered, prepared, request, store)
    runner = Runner(nodes, journal, run.pools, run.slots, run.writers, baselines, offer_passes)
    steps = {side: run.slots[side].steps for side in SIDES}
    picks = Picks(request, prepared.plan.variant, steps, run.selected, prepared.last_failed)
    assessor = Assessor(prepared.plan.change, prepared.rules, run.slots["head"].changed_files)
    earlier_bases = earlier_slots(prepared, request, run.slots["base"])
    return Executor(runner, assessor, picks, baselines, earlier_bases, fail_fast=request.fail_fast)


@contextmanager
def opened(
    prepared: PreparedCheck, request: Request, journal: Journal, *, reuse: bool = False
) -> Iterator[RunResources]:
    """Lock the checkout's slots, open the job pools and yield these resources. Afterwards trim the cache to its limit.

    With `reuse`, head's slot stays as it is if it already holds what the plan would put there.
    """
    repo, gate, change = prepared.repo, prepared.gate, prepared.plan.change
    names = [step.name for step in prepared.plan.steps if step.run]
    secrets.known().declare_public(_public_names([*gate.head.values(), *gate.base.values()]))
    variant = gate.variants.get(prepared.plan.variant or "")
    if variant:
        variant = variant_needs.with_usable_base(variant, repo.project)
        variant_needs.require(variant, [gate.head[name] for name in names], repo.project)
        prepared = structs.replace(prepared, gate=structs.replace(gate, variants={variant.name: variant}))
    for step in (gate.head[name] for name in names):
        of_variant = variant.env_of(step, "head") if variant else {}
        _check_variables(step, request.config or Path(FILE_NAME), environment.offered(of_variant))
    limit = _cache_limit_bytes()
    journal.directory = run = cache.new_run()
    paths = commits.all_paths(repo, change.commit_of("head")) if request.everything else ()
    own_paths = (path for path in dict.fromkeys(paths + change.paths) if not is_outside(path))
    (run / "changed.txt").write_text("".join(f"{path}\n" for path in own_paths), "utf-8")
    manifests = Manifests(prepared)
    read_files = lru_cache(partial(changed_files.read, repo, change.commit_of("base"), change.commit_of("head")))
    waiting = Waiting("waiting for another check or exec of this checkout")
    with cache.locked_slots(repo.project, prepared.plan.variant, partial(journal.listen, waiting)) as directory:
        slots = {
            side: Slot(
                side=side,
                steps=request.with_overrides(manifests.steps[side]),
                repo=repo,
                change=change,
                keys=partial(manifests.keys, side),
                changed_files=read_files,
                root=directory / side,
                run=run,
                variant=variant,
                fail_fast=request.fail_fast,
                caches=not request.no_cache,
                reusable_for=names if reuse else (),
                announce=journal.announce,
                partial_for=names if request.is_partial else (),
                is_for_some_tests=bool(
                    request.keywords or (prepared.last_failed and all(prepared.last_failed.values()))
                ),
            )
            for side in SIDES
        }
        wanted = None
        if request.device or request.devices or any(needs.may_use_devices(gate.head[name]) for name in names):
            own = {n: devices.Family((d.variable,), tuple(commands.split(d.list))) for n, d in gate.devices.items()}
            wanted = DeviceSearch(request.device or (variant.device if variant else None), own, slots["head"].src)
        with pools.open_pools(request, journal, wanted, run) as ready:
            yield RunResources(slots, manifests, ready, Writers(slots["head"].steps, change, gate.edited), names)
        eviction.trim(limit)


def _cache_limit_bytes() -> int:
    """Return the cache's size limit in bytes, from SEATRIAL_CACHE_LIMIT or the default."""
    try:
        return size_in_bytes(os.environ.get(LIMIT) or DEFAULT_LIMIT)
    except ValueError as error:
        raise UsageError(f"{LIMIT}: {error}") from None


def _check_variables(step: Step, file: Path, variables: Mapping[str, str]) -> None:
    """Raise UsageError if the step asks for an unset or forbidden variable, or fails its kind's preflight check.

    This is checked before anything is built, so that the error does not come an hour into the run.
    """
    where = f"{file}: {step.header}"
    for text in graph.all_texts(step):
        for token in filter(environment.is_forge_token, placeholders.variables(text)):
            raise UsageError(f"{where} asks for {token}, but no step gets a forge's token; use it outside seatrial")
        for whose, keys in (("the store's", environment.store_keys()), ("sccache's", remote_cache.key_names())):
            for key in keys.intersection(placeholders.variables(text)):
                raise UsageError(f"{where} asks for {key}, but no step gets {whose} keys; give its own another name")
    try:
        for text in graph.all_texts(step):
            placeholders.expand(text, str, variables)
        if preflight := getattr(kinds.module_of(step.kind.name, "observe"), "preflight", None):
            preflight(step, variables)
    except UsageError as error:
        raise UsageError(f"{where} {error}") from None


def _public_names(steps: Iterable[Step]) -> Iterator[str]:
    """Yield the names that secret masking must leave alone: those of steps, and of required and quarantined tests.

    The judge matches these against the report, so a password such as "postgres" must not mask them there.
    """
    for step in steps:
        yield step.name
        yield from (name for key in ("require", "quarantine") for name in getattr(step, key, ()))
