"""Time the whole `splicewood infer` command against importing NumPy and HiGHS alone.

The arguments are family directories. The default is a simulated family of 12 genes.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from reading import generate_family, write_family

MAX_RATIO = 3.0
RUN_COUNT = 15


def measure_wall_seconds(command: list[str]) -> float:
    """Return the wall time of `command`."""
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main() -> int:
    """Print the ratios, and return 1 if any exceeds `MAX_RATIO`."""
    baseline = [sys.executable, "-c", "import numpy, highspy"]
    ratios = []
    with tempfile.TemporaryDirectory() as scratch:
        simulated = write_family(Path(scratch, "simulated"), *generate_family(12, 4, 30), "list")[0].parent
        for directory in list(map(Path, sys.argv[1:])) or [simulated]:
            command = [sys.executable, "-m", "splicewood", "infer", str(directory), "--json", f"{scratch}/result.json"]
            # Alternate the commands, so that both run under the same load.
            pairs = [(measure_wall_seconds(command), measure_wall_seconds(baseline)) for _ in range(RUN_COUNT)]
            infer_seconds, import_seconds = (median(times) for times in zip(*pairs, strict=True))
            ratios.append(infer_seconds / import_seconds)
            print(
                f"{directory.name} infer {infer_seconds:.3f} s, imports {import_seconds:.3f} s, ratio {ratios[-1]:.2f}"
            )
    return int(max(ratios) > MAX_RATIO)


if __name__ == "__main__":
    sys.exit(main())
