"""Wheels of a made-up dependency, for a directory that stands in for an index."""

import zipfile


def make_wheel(directory, version, module="dep.py", more=""):
    directory.mkdir(exist_ok=True)
    info = f"dep-{version}.dist-info"
    with zipfile.ZipFile(directory / f"dep-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(module, f"print({version})\n{more}")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: dep\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
