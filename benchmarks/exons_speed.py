"""Measure the CPU time and memory of `splicewood exons`, as a whole process.

thoraxe [DIRECTORY] [--thoraxe PATH]   an Ensembl directory, simulated by default; ThorAxe needs `mafft` beside it
genome [--gzip]                        one gene in files as large as the human ones
isoforms                               genes of 200 and of 2,000 long reads, in process
families                               families of 12 species, in process and from memory
"""

import argparse
import gzip
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import batched
from pathlib import Path
from statistics import median

from exons_accuracy import files, simulation

from splicewood import Job, ReadOptions, build_exons
from splicewood.exons.sources import read_annotations

MAX_MEGABYTES = 1000
MAX_ISOFORM_TIME_RATIO, MAX_FAMILY_SECONDS = 15, 0.1
CHROMOSOME_COUNT, MEGABASES, GENES_PER_CHROMOSOME = 24, 130, 2600
# ThorAxe calls its aligner as ProGraphMSA: --input_order --fasta --output OUT IN.
MAFFT_WRAPPER = '#!/bin/sh\nexec mafft --quiet --anysymbol --auto "$5" > "$4"\n'


def measure_command(*command: str | Path, path: str = os.defpath) -> tuple[float, float]:
    """Return the CPU seconds and peak megabytes of `command`, including its children."""
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env={**os.environ, "PATH": path}
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"command failed with wait status {status}: {' '.join(map(str, command))}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def measure_splicewood(directory: Path, scratch: Path) -> tuple[float, float]:
    """Return the CPU seconds and peak megabytes of `splicewood exons` on `directory`."""
    return measure_command(sys.executable, "-m", "splicewood", "exons", directory, "-o", scratch / "table", "--quiet")


def compare_with_thoraxe(directory: Path, thoraxe: Path | None, scratch: Path) -> None:
    """Print the CPU time on `directory`, and that of the `thoraxe` executable if it is given."""
    seconds = median(measure_splicewood(directory, scratch)[0] for _ in range(5))
    print(f"splicewood: {seconds:.2f} CPU s")
    if thoraxe is None:
        return
    shutil.copytree(directory / "Ensembl", scratch / "copy" / "Ensembl")
    aligner = scratch / "aligner"
    aligner.write_text(MAFFT_WRAPPER)
    aligner.chmod(0o755)
    path = f"{thoraxe.absolute().parent}{os.pathsep}{os.environ['PATH']}"
    thoraxe_seconds, _ = measure_command(thoraxe, "-i", scratch / "copy", "-a", aligner, path=path)
    print(f"ThorAxe: {thoraxe_seconds:.0f} CPU s, {thoraxe_seconds / seconds:.0f} times as long")


def format_gene(chromosome: int, gene_index: int) -> str:
    """Return the GTF lines, as long as GENCODE's, of a gene with five transcripts of ten exons."""
    gene, lines = f"ENSG{chromosome:05}{gene_index:06}", []
    for transcript in range(5):
        attributes = (
            f'gene_id "{gene}.1"; transcript_id "{gene}T{transcript}"; gene_name "S{chromosome}X{gene_index}"; '
        )
        attributes += 'transcript_type "lncRNA"; ' + 'tag "Ensembl_canonical"; ' * 13
        for exon in range(11):
            start = gene_index * 49_000 + exon * 3000 + 1
            if exon != transcript + 1:
                lines.append(f"chr{chromosome}\tmade\texon\t{start}\t{start + 149}\t.\t+\t.\t{attributes}\n")
    return "".join(lines)


def measure_large_genome(use_gzip: bool, scratch: Path) -> bool:
    """Print the figures for a gene on the last chromosome, and return whether memory stays below `MAX_MEGABYTES`."""
    rng, suffix = random.Random(0), ".gz" * use_gzip
    # Every exon starts at a multiple of 1,000 bases, and needs canonical splice sites.
    blocks = ("".join([*rng.choices("ACGT", k=150), "GT", *rng.choices("ACGT", k=846), "AG"]) for _ in range(999))
    megabase = "".join("".join(line) + "\n" for line in batched("".join(blocks), 60, strict=True)).encode()
    encode = (lambda data: gzip.compress(data, 1)) if use_gzip else bytes
    encoded_megabase, index = encode(megabase), []
    annotation, genome = scratch / f"large.gtf{suffix}", scratch / f"large.fa{suffix}"
    with annotation.open("wb") as lines, genome.open("wb") as genome_file:
        for chromosome in range(1, CHROMOSOME_COUNT + 1):
            lines.writelines(
                encode(format_gene(chromosome, gene_index).encode()) for gene_index in range(GENES_PER_CHROMOSOME)
            )
            genome_file.write(encode(f">chr{chromosome}\n".encode()))
            index.append(f"chr{chromosome}\t{MEGABASES * 60 * 16_650}\t{genome_file.tell()}\t60\t61\n")
            genome_file.writelines([encoded_megabase] * MEGABASES)
    (scratch / "genes.tsv").write_text(f"species\tgene\nlarge\tS{CHROMOSOME_COUNT}X{GENES_PER_CHROMOSOME - 9}\n")
    (scratch / "tree.nwk").write_text("(large,other);\n")
    print(f"annotation {annotation.stat().st_size / 1e9:.2f} GB, genome {genome.stat().st_size / 1e9:.2f} GB")
    peaks = []
    for indexed in (False,) if use_gzip else (False, True):
        if indexed:
            (scratch / "large.fa.fai").write_text("".join(index))
        command = "-m", "splicewood", "exons", scratch, "-o", scratch / "table", "--non-coding", "--quiet"
        seconds, megabytes = measure_command(sys.executable, *command)
        print(f"{'with' if indexed else 'without'} an index: {seconds:.1f} CPU s, {megabytes:.0f} MB")
        peaks.append(megabytes)
    return max(peaks) < MAX_MEGABYTES


def write_long_reads(directory: Path, read_count: int) -> Path:
    """Write three species with `read_count` reads each: of 30 exons with cassettes, and with truncated 5' ends."""
    rng = random.Random(0)
    blocks = {f"x{index}": "ATG" + simulation.generate_codons(rng, 39) for index in range(30)}
    blocks["x29"] += "TAA"
    genes = []
    for name in "ABC":
        paths = {
            f"{name}{read}": " ".join(
                block
                for index, block in enumerate(blocks)
                if index >= first_index and (index % 2 or not index or rng.random() < 0.5)
            )
            for read, first_index in enumerate(rng.choices([0, 5, 11], [8, 1, 1], k=read_count))
        }
        genes.append(files.build_gene(rng, name, blocks, paths))
        for exons in genes[-1].exons.values():
            exons[0] = exons[0][0] + rng.choice([0, 0, rng.randrange(60)]), *exons[0][1:]
    return Path(files.write_gene_list(directory, genes, "((A,B),C);", "stringtie.gtf"))


def measure_isoform_scaling(scratch: Path) -> bool:
    """Print the CPU time for 200 and 2,000 reads, and return whether the ratio is within `MAX_ISOFORM_TIME_RATIO`."""
    durations = []
    for index, read_count in enumerate((20, 200, 2000)):  # the first run imports the pipeline
        directory, start_time = write_long_reads(scratch / str(index), read_count), time.process_time()
        build_exons(directory)
        durations.append(time.process_time() - start_time)
    print(f"200 reads: {durations[1]:.2f} CPU s; 2,000: {durations[2]:.2f}, {durations[2] / durations[1]:.1f} times")
    return durations[2] <= MAX_ISOFORM_TIME_RATIO * durations[1]


def measure_families(scratch: Path, family_count: int = 30) -> bool:
    """Print the mean CPU time to build a table of 12 genes, and return whether it is within `MAX_FAMILY_SECONDS`."""
    durations = []
    for seed in range(2000, 2001 + family_count):
        directory = files.write_ensembl(scratch / str(seed), *simulation.simulate_genomes(seed, 12, 12))
        annotations, start_time = read_annotations(directory, ReadOptions(), Job()), time.process_time()
        build_exons(annotations)
        durations.append(time.process_time() - start_time)
    seconds = sum(durations[1:]) / family_count  # the first run imports the pipeline
    print(f"{family_count} families of 12 genes: {seconds:.3f} CPU s each")
    return seconds <= MAX_FAMILY_SECONDS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=["thoraxe", "genome", "isoforms", "families"])
    parser.add_argument("directory", nargs="?", type=Path)
    parser.add_argument("--thoraxe", type=Path)
    parser.add_argument("--gzip", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if args.benchmark == "genome":
            raise SystemExit(0 if measure_large_genome(args.gzip, Path(name)) else 1)
        if args.benchmark in ("isoforms", "families"):
            measure = measure_isoform_scaling if args.benchmark == "isoforms" else measure_families
            raise SystemExit(0 if measure(Path(name)) else 1)
        source = args.directory or files.write_ensembl(Path(name, "input"), *simulation.simulate_genomes(1, 12, 15))
        compare_with_thoraxe(source, args.thoraxe, Path(name))
