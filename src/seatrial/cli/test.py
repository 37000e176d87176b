"""The `seatrial test` command, which runs the CTest tests of an existing build directory."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from seatrial.cli import options, saving, spreading
from seatrial.cli.output import Output
from seatrial.config.needs import need_of
from seatrial.engine.request import Request
from seatrial.kinds.ctest.settings import CTest
from seatrial.suites.settings import Place

# These flags are copied into the command that reruns a failed test.
_RERUN_FLAGS = {"config": "-C", "device": "--device", "timeout": "--timeout"}


def _parse_places(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> tuple[Place, ...]:
    """Parse each `--place GLOB=DEVICES` into a `Place`, and refuse an invalid amount of devices."""
    places = []
    for text in texts:
        name, _, amount = text.rpartition("=")
        places.append(Place(int(amount) if amount.isdecimal() and len(amount) < 9 else amount, name))
        try:
            need_of(places[-1].devices if name else "")
        except ValueError as error:
            raise click.BadParameter(f"write GLOB=DEVICES, where DEVICES {error}") from None
    return tuple(places)


@click.command()
@click.argument("directory", metavar="BUILD_DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@options.text("-C", "--build-config", "config", metavar="NAME", help="The configuration to test, as for ctest.")
@options.jobs
@click.option("--label", "labels", multiple=True, metavar="GLOB", help="Only tests with such a label. May be repeated.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Leave out tests of this name. May be repeated.")
@click.option(
    "--place",
    multiple=True,
    metavar="GLOB=DEVICES",
    callback=_parse_places,
    help="For tests of this name that declare nothing: a count, all, or a share such as 1/4. May be repeated.",
)
@click.option("--pass-token", multiple=True, metavar="NAME", help="Let the tests see this variable. May be repeated.")
@click.option("--retries", type=click.IntRange(min=0), default=0, metavar="N", help="Try a failed test again.")
@options.seconds("--timeout", "For each test without a TIMEOUT.  [default: the project's, else 1500]")
@options.reports
@spreading.options
@saving.options
@click.pass_context
def test(ctx: click.Context, /, json_file: Path | None, junit_file: Path | None, **flags: Any) -> None:
    """Run the tests of a CMake build directory on this machine's devices.

    Needs no git and no configuration, and builds nothing.

    \b
    Examples:
      seatrial test build
      seatrial test build --devices 2,3 --place 'op_*=1/4' --retries 2
    """
    from seatrial.jobs.launcher import spare_supervisor

    ctx.with_resource(spare_supervisor())
    from seatrial.cli.standalone import run_tests

    output = Output(json_file, junit_file, flags.pop("html_file"))
    rerun_argv = ["seatrial", "test", str(flags["directory"])]
    rerun_argv += [word for key, flag in _RERUN_FLAGS.items() if flags[key] for word in (flag, str(flags[key]))]
    rerun_argv += ["--devices", ",".join(flags["devices"])] if flags["devices"] else []
    rerun_argv += [f"--place={place.name}={place.devices}" for place in flags["place"]]
    for flag, key in (("label", "labels"), ("exclude", "exclude"), ("pass-token", "pass_token")):
        rerun_argv += [f"--{flag}={value}" for value in flags[key]]
    tokens = flags.pop("pass_token")
    settings = {key: flags.pop(key) for key in ("labels", "exclude", "place", "retries", "timeout")}
    step, config = CTest("test", build="", **settings), flags.pop("config")
    request = Request(**spreading.pop_request_fields(flags), **flags)
    rerun_argv += request.cluster.flags if request.cluster else []
    run = partial(run_tests.test, step, config, tokens, request, rerun_argv)
    subject = " ".join(filter(None, [request.directory.resolve().name, config]))
    ctx.exit(output.report(saving.recorded(run, request, "test", step, subject)).exit_code)
