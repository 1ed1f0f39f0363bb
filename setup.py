"""Map the four source directories onto one import name, and compile the kernels."""

import os
import platform
import shutil
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

PACKAGE_DIRECTORIES = {
    "splicewood": "core",
    "splicewood.app": "app",
    "splicewood.pyx": "pyx",
    "splicewood.resources": "resources",
    "splicewood.manual": "docs",  # for the window's Help menu
}
SHARED_CODE = "splicewood.pyx._cyutility"  # Cython's memoryviews, compiled once and not in every kernel


def build_extensions() -> list[Extension]:
    """Return one extension for each .pyx file."""
    sources = sorted(Path("pyx").glob("*.pyx"))
    if not sources:
        raise SystemExit("pyx/ holds no kernel: the source distribution is incomplete")
    # Cython ignores package_dir, so it finds the .pxd files only under their import name.
    staged = Path("build/pxd/splicewood/pyx")
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir(parents=True)
    for header in Path("pyx").glob("*.pxd"):
        shutil.copy2(header, staged)
    flags = [] if os.name == "nt" else ["-O3", "-g0", "-std=c++17"]
    if flags and platform.machine() == "x86_64" and sys.platform == "linux":
        flags.append("-mpopcnt")  # part of x86-64-v2, which NumPy's own wheels require
    extensions: list[Extension] = cythonize(  # type: ignore[no-untyped-call]
        [
            Extension(f"splicewood.pyx.{source.stem}", [source.as_posix()], language="c++", extra_compile_args=flags)
            for source in sources
        ]
        + [Extension(SHARED_CODE, [], extra_compile_args=flags[:2])],
        shared_utility_qualified_name=SHARED_CODE,
        build_dir="build/cython",
        include_path=["build/pxd"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
            "auto_pickle": False,
        },
    )
    return extensions


setup(
    package_dir=PACKAGE_DIRECTORIES,
    packages=[
        package
        for name, directory in PACKAGE_DIRECTORIES.items()
        for package in [name, *(f"{name}.{inner}" for inner in find_packages(directory))]
    ],
    package_data={
        "": ["py.typed", "*.pyi"],
        "splicewood.resources": ["*/*.*", "examples/*/*"],
        "splicewood.manual": ["*.md", "images/*"],
    },
    include_package_data=False,
    ext_modules=build_extensions(),
    options={"build_ext": {"parallel": str(os.process_cpu_count() or 1)}},
)
