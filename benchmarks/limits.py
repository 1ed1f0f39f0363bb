"""Whether `splicewood infer` keeps its time limit in 1 GB of address space, for every model and method. POSIX only."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

TIME_LIMIT, MAX_OVERRUN = 3, 2  # seconds
MAX_BYTES = 1_000_000_000
# Genes, transcripts in each, alternative exons, and whether the gene tree is one polytomy.
FAMILIES = [(5, 300, 16, False), (5, 1000, 20, False), (12, 100, 14, False), (15, 6, 8, True)]
VARIANTS = ["--model=basic", "--model=extended", "--method=topology"]


def write_family(directory: Path, gene_count: int, transcript_count: int, exon_count: int, is_polytomy: bool) -> None:
    """Write a family whose transcripts are independent random sets of exons."""
    random, genes = Random(1), [f"g{index}" for index in range(gene_count)]
    subtrees = genes.copy()
    while len(subtrees) > 2 and not is_polytomy:
        subtrees = [*subtrees[2:], f"({subtrees[0]},{subtrees[1]})"]
    (directory / "tree.nwk").write_text(f"[&R] ({','.join(subtrees)});")
    rows = [
        f"{gene}\tt{mask}\t{' '.join(f'e{bit}' for bit in range(exon_count) if mask >> bit & 1)}\n"
        for gene in genes
        for mask in random.sample(range(1, 2**exon_count), transcript_count)
    ]
    (directory / "exons.tsv").write_text("".join(["gene\ttranscript\texons\n", *rows]))


def measure_run(directory: Path, output_path: Path, variant: str) -> bool:
    """Print the figures of one run, and return whether it wrote a forest in time."""
    options = [variant, f"--time-limit={TIME_LIMIT}", "--keep-root", "--quiet", f"--json={output_path}"]
    start_time = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "splicewood", "infer", str(directory), *options]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start_time
    stopped = f"FAILED with wait status {status}" if status else json.loads(output_path.read_bytes())["stopped"]
    print(
        f"{directory.name:12} {variant:18} {seconds:4.1f} s ({seconds / TIME_LIMIT:.2f} of the limit), "
        f"CPU {usage.ru_utime + usage.ru_stime:4.1f} s, {usage.ru_maxrss // 1000:4} MB, {stopped}"
    )
    return not status and seconds <= TIME_LIMIT + MAX_OVERRUN


def main() -> int:
    """Run the family directories in the arguments, or else generated families. Fail if a run overruns."""
    resource.setrlimit(resource.RLIMIT_AS, (MAX_BYTES, MAX_BYTES))
    with tempfile.TemporaryDirectory() as scratch:
        directories = list(map(Path, sys.argv[1:]))
        for shape in [] if directories else FAMILIES:
            directories.append(Path(scratch, f"{shape[0]}x{shape[1]}"))
            directories[-1].mkdir()
            write_family(directories[-1], *shape)
        output_path = Path(scratch, "result.json")
        passed = [measure_run(directory, output_path, variant) for directory in directories for variant in VARIANTS]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
