"""Check that the wheel at the given path holds every module, kernel and resource of the checkout."""

import subprocess
import sys
from pathlib import PurePosixPath
from zipfile import ZipFile

PACKAGE_PATHS = {"core": "", "app": "app", "pyx": "pyx", "resources": "resources", "docs": "manual"}


def list_missing_files(wheel_path: str) -> list[str]:
    """Return the tracked source files that have no counterpart in the wheel."""
    with ZipFile(wheel_path) as wheel:
        names = set(wheel.namelist())
    names |= {name.partition(".")[0] + ".pyx" for name in names if name.endswith((".so", ".pyd"))}
    sources = map(PurePosixPath, subprocess.check_output(["git", "ls-files", *PACKAGE_PATHS], text=True).splitlines())
    return [
        str(source)
        for source in sources
        if source.suffix != ".pxd"
        and str(PurePosixPath("splicewood", PACKAGE_PATHS[source.parts[0]], *source.parts[1:])) not in names
    ]


if __name__ == "__main__":
    if missing_files := list_missing_files(sys.argv[1]):
        sys.exit("The wheel lacks:\n" + "\n".join(missing_files))
    print("The wheel holds every module, kernel and resource")
