"""Measure the readers at 1,000 and 10,000 genes: time and memory must grow linearly with the files.

With --memory: also trace allocations, which takes minutes.
With --oversized: each oversized input must end within 3 CPU seconds, without a traceback, in 1 GB of address space.
"""

import csv
import gc
import gzip
import random
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import xlsxwriter

from splicewood import ReadOptions, read_family, read_tree

Rows = list[tuple[str, str, list[str]]]

GENES, TRANSCRIPTS, EXONS = 1000, 10, 40
MAX_GROWTH = 1.5  # of the cost of one gene, from the small size to the large
MAX_CPU_SECONDS, MAX_ADDRESS_SPACE = 3, 1 << 30

HEADER, MATRIX_HEADER = b"gene\ttranscript\texons\n", b"id\ta\tb\n"
COMMANDS = {
    "table": "infer tree.nwk {}",
    "tree": "infer {} exons.tsv",
    "matrix": "dollo fit tree.nwk {}",
    "genes": "exons {} -o out",
    "batch": "batch {} -o out",
    "json": "dollo simulate tree.nwk --rates {} --characters 5 -o out.tsv",
}
# Reader, prefix, repeated unit and megabytes. The smaller sizes are just below a limit on bytes.
OVERSIZED = [
    *(("table", HEADER, unit, 400) for unit in (b"\t", b"a", b"# note\n", b"a\tt\te1\n")),
    *(("table", HEADER, unit, 50) for unit in (b"\n", b"a\t", b"a", HEADER)),
    *(("table", HEADER, unit, 39) for unit in (b"\n", b",,,\n", b'"', b"---\n")),
    *(("tree", b"(", unit, 400) for unit in (b"(", b"a,")),
    *(("tree", b"(", unit, 39) for unit in (b"(", b";", b"[", b"[x]", b"a,b);(")),
    *(("tree", b"#NEXUS begin taxa; taxlabels ", unit, 90) for unit in (b"a ", b"a;")),
    *(("matrix", MATRIX_HEADER, unit, size) for unit, size in ((b"\t", 400), (b"\t", 39), (b"\n", 39))),
    ("genes", b"species\tgene\n", b"\t", 400),
    *(("batch", b"family\ttree\ttable\n", unit, size) for unit, size in ((b"\t", 400), (b"\n", 50))),
    *(("json", b'{"a":[', unit, size) for unit, size in ((b" ", 400), (b"[],", 39))),
]


def generate_family(gene_count: int, transcripts: int, exons: int) -> tuple[str, Rows]:
    """Return a caterpillar tree, which has the maximum depth, and transcripts that each skip a few exons."""
    rng = random.Random(0)
    tree = "(" * (gene_count - 1) + "g0:1" + "".join(f",g{gene}:1):1" for gene in range(1, gene_count)) + ";"
    rows = [
        (f"g{gene}", f"t{index}", [f"e{exon}" for exon in range(exons) if exon % 3 or rng.random() < 0.85])
        for gene in range(gene_count)
        for index in range(transcripts)
    ]
    return tree, rows


def generate_cells(rows: Rows, shape: str) -> Iterator[list[str]]:
    """Yield the header and the rows of an exon table of `shape`."""
    exons = sorted({exon for _, _, exon_names in rows for exon in exon_names}, key=lambda exon: int(exon[1:]))
    yield ["gene", "transcript", *{"list": ["exons"], "long": ["exon"], "matrix": exons}[shape]]
    for gene, name, exon_names in rows:
        if shape == "long":
            yield from ([gene, name, exon] for exon in exon_names)
        else:
            yield [
                gene,
                name,
                *([" ".join(exon_names)] if shape == "list" else (str(int(exon in exon_names)) for exon in exons)),
            ]


def write_family(directory: Path, tree: str, rows: Rows, layout: str) -> tuple[Path, Path]:
    """Write a family to `directory` in `layout`, and return the paths of its tree and table."""
    directory.mkdir(exist_ok=True)
    paths = directory / "tree.nwk", directory / ("exons.xlsx" if layout == "xlsx" else "exons.tsv")
    paths[0].write_text(tree)
    if layout == "xlsx":
        with xlsxwriter.Workbook(paths[1], {"constant_memory": True}) as workbook:
            sheet = workbook.add_worksheet()
            for line, row in enumerate(generate_cells(rows, "list")):
                sheet.write_row(line, 0, row)
    elif layout == "PhyloSofS":
        lines: dict[str, list[str]] = {}
        for gene, _, exon_names in rows:
            lines.setdefault(gene, [gene]).append("".join(chr(ord("A") + int(exon[1:])) for exon in exon_names))
        paths[1].write_text("".join(" ".join(words) + "\n" for words in lines.values()))
    else:
        with paths[1].open("w", newline="") as file:
            csv.writer(file, delimiter="\t").writerows(generate_cells(rows, layout))
    return paths


def prepare_readers(directory: Path, gene_count: int) -> Iterator[tuple[str, Callable[[], object]]]:
    """Write the input of each reader to `directory`, and yield its name and a function that reads it."""
    tree, rows = generate_family(gene_count, TRANSCRIPTS, EXONS)
    for layout in ("list", "long", "matrix", "xlsx", "PhyloSofS"):
        yield layout, partial(read_family, *write_family(directory, tree, rows, layout))
    yield "Newick", partial(read_tree, directory / "tree.nwk", ReadOptions(midpoint=True))
    keys = ",".join(f"g{gene} 'gene {gene}'" for gene in range(gene_count))
    annotated = tree.replace(":", "[&rate=1.0,range={0.5,2}]:")
    (directory / "tree.nex").write_text(f"#NEXUS\nbegin trees; translate {keys}; tree t = [&R] {annotated} end;")
    yield "NEXUS", partial(read_tree, directory / "tree.nex")


def measure_reader(read: Callable[[], object], run_count: int, trace_memory: bool) -> tuple[float, int]:
    """Return the minimum CPU seconds over `run_count` calls of `read`, and the peak bytes if `trace_memory`."""
    times = []
    for _ in range(run_count):
        gc.collect()
        start = time.process_time()
        read()
        times.append(time.process_time() - start)
    if trace_memory:
        tracemalloc.start()
        read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times), peak


def write_oversized_inputs(directory: Path) -> Iterator[tuple[str, str, str]]:
    """Write each input in turn, and yield its reader, file name and description."""
    for reader, prefix, unit, megabytes in OVERSIZED:
        member = gzip.compress(unit * (1_000_000 // len(unit)))
        (directory / "input.gz").write_bytes(gzip.compress(prefix) + member * megabytes)
        yield reader, "input.gz", f"{megabytes} MB of {unit[:8]!r}"
    for cell in ("AU1048576", "D1048576", "XFD3000"):
        with xlsxwriter.Workbook(directory / "input.xlsx") as workbook:
            sheet = workbook.add_worksheet()
            sheet.write_row(0, 0, HEADER.decode().split())
            sheet.write(cell, "x")
        yield "table", "input.xlsx", f"stray cell {cell}"


def time_oversized_inputs(directory: Path) -> bool:
    """Print the CPU time and message of the command for each input. Return whether all are within the bounds."""
    (directory / "tree.nwk").write_text("(a:1,b:1);")
    (directory / "exons.tsv").write_bytes(HEADER + b"a\tt\te1\nb\tt\te1\n")
    set_memory_limit = partial(resource.setrlimit, resource.RLIMIT_AS, (MAX_ADDRESS_SPACE, MAX_ADDRESS_SPACE))
    all_passed = True
    for reader, name, description in write_oversized_inputs(directory):
        command = [str(Path(sys.executable).with_name("splicewood")), *COMMANDS[reader].format(name).split()]
        start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        process = subprocess.run(
            command, cwd=directory, capture_output=True, text=True, preexec_fn=set_memory_limit, check=False
        )
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start
        all_passed &= seconds < MAX_CPU_SECONDS and process.returncode >= 0 and "Traceback" not in process.stderr
        print(f"{reader:7}{description:26}{seconds:5.1f} s  {process.stderr.strip()[-100:]}", flush=True)
    return all_passed


def main() -> int:
    """Print the growth of each reader, and return 1 if any is superlinear."""
    if "--oversized" in sys.argv:
        with tempfile.TemporaryDirectory() as scratch:
            return int(not time_oversized_inputs(Path(scratch)))
    trace_memory, growths = "--memory" in sys.argv, []
    print(f"{GENES:,} and {10 * GENES:,} genes, each with {TRANSCRIPTS} transcripts of up to {EXONS} exons")
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (
            prepare_readers(Path(scratch, "small"), GENES),
            prepare_readers(Path(scratch, "large"), 10 * GENES),
        )
        for (name, read_small), (_, read_large) in zip(small, large, strict=True):
            (time_1, peak_1), (time_10, peak_10) = (
                measure_reader(read_small, 3, trace_memory),
                measure_reader(read_large, 2, trace_memory),
            )
            growths += [time_10 / time_1, peak_10 / max(peak_1, 1)]
            memory_text = f"; {peak_1 / 1e6:.0f} MB, {peak_10 / 1e6:.0f} MB: {growths[-1]:.1f}x" if trace_memory else ""
            print(f"{name:10} {time_1:.3f} s, {time_10:.3f} s: {growths[-2]:.1f}x{memory_text}", flush=True)
    return int(max(growths) > 10 * MAX_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
