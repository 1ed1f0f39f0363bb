"""Measure `splicewood orthologs` on directories of genomes.

scale [--families N] [--directory D]   12 simulated species, each with files of a mammal's size (5 GB of disk in all)
reading [--directory D]                one such species, with 20,000 genes in the orthogroups
accuracy DIRECTORY TRUTH               F1 of the ortholog pairs, from the genomes and from their transcripts alone
example                                rewrite the bundled example
"""

import argparse
import csv
import gzip
import random
import resource
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from importlib import import_module
from itertools import batched, combinations
from pathlib import Path

import psutil
from exons_accuracy import files
from exons_speed import CHROMOSOME_COUNT, GENES_PER_CHROMOSOME, MEGABASES, format_gene

import splicewood as sw
from splicewood.genomes.extraction import read_species
from splicewood.genomes.genome_set import GenomeSet
from splicewood.genomes.layout import SpeciesFiles

directories = import_module("genome_directories")

MAX_TABLE_SECONDS, MAX_POSTERIOR_SECONDS, MAX_MEGABYTES = 0.1, 0.5, 2000
MIN_GENOME_F1, MIN_TRANSCRIPTOME_F1 = 0.96, 0.93
SPECIES_TREE = (
    "(((((((human:7,chimp:7):22,macaque:29):58,((mouse:13,rat:13):66,rabbit:79):8):7,((cow:62,pig:62):14,dog:76):18):66,"
    "opossum:160):20,platypus:180):139,chicken:319);\n"
)
SPECIES = ["human", "chimp", "macaque", "mouse", "rat", "rabbit", "cow", "pig", "dog", "opossum", "platypus", "chicken"]


def write_large_genomes(directory: Path, family_count: int) -> None:
    """Write one annotation and genome with every species' genes among filler, and link each species' files to them."""
    rng, orthogroups, lineages = random.Random(0), {}, {}
    blocks = ("".join([*rng.choices("ACGT", k=150), "GT", *rng.choices("ACGT", k=846), "AG"]) for _ in range(999))
    megabase = "".join("".join(line) + "\n" for line in batched("".join(blocks), 60, strict=True))
    with (directory / ".gtf").open("w") as annotation, (directory / ".fa").open("w") as genome:
        for chromosome in range(1, CHROMOSOME_COUNT + 1):
            annotation.writelines(format_gene(chromosome, index) for index in range(GENES_PER_CHROMOSOME))
            genome.writelines([f">chr{chromosome}\n", *[megabase] * MEGABASES])
            offset = MEGABASES * 999_000
            for number in range(chromosome, family_count + 1, CHROMOSOME_COUNT):
                duplicated_species = rng.choice([("mouse", "rat"), ("human",), ("cow", "pig", "dog"), *[()] * 17])
                genes, family_lineages = directories.simulate_orthogroup(number, SPECIES_TREE, 10, duplicated_species)
                orthogroups[f"OG{number:05}"] = [(species, gene.name) for species, gene in genes]
                lineages[f"OG{number:05}"] = family_lineages
                for _, gene in genes:
                    shifted_gene = directories.shift_gene(gene, offset)
                    annotation.write(
                        files.format_annotation(shifted_gene, "ensembl.gtf", f"chr{chromosome}").replace(
                            "Sym1", gene.name
                        )
                    )
                    genome.write(gene.genome + "\n")
                    offset += len(gene.genome)
    for species in SPECIES:
        for suffix in ".gtf", ".fa":
            (directory / f"{species}{suffix}").symlink_to(suffix)
    (directory / "species.nwk").write_text(SPECIES_TREE)
    rows = (f"{family}\t{name}\t{lineage}\n" for family in lineages for name, lineage in lineages[family].items())
    (directory / "truth.tsv").write_text("family\ttranscript\tlineage\n" + "".join(rows))
    (directory / "Orthogroups.tsv").write_text(
        directories.format_orthogroups(dict(sorted(orthogroups.items())), SPECIES)
    )


def measure_scale(directory: Path, scratch: Path, jobs: int) -> bool:
    """Print the CPU time of each stage and the peak of all processes' memory. Return whether they meet the targets."""
    process, peaks, checkpoints = psutil.Process(), defaultdict[str, float](float), dict[str, float]()
    next_sample_time = 0.0

    def get_cpu_seconds() -> float:
        seconds = sum(process.cpu_times()[:4])
        for child in process.children():
            with suppress(psutil.Error):
                seconds += sum(child.cpu_times()[:2])
        return float(seconds)

    def record_progress(progress: sw.Progress) -> None:
        nonlocal next_sample_time
        stage = progress.stage.split()[0].title().replace("Finding", "Reading").replace("Building", "Fitting")
        if stage[0].isdigit():
            stage = f"quarter {min(int(4 * (progress.fraction_complete or 0)), 3) + 1}"
        if stage not in checkpoints or time.monotonic() > next_sample_time:
            checkpoints.setdefault(stage, get_cpu_seconds())
            next_sample_time = time.monotonic() + 0.25
            with suppress(psutil.Error):
                megabytes = sum(item.memory_info().rss for item in (process, *process.children())) / 1e6
                peaks[stage] = max(peaks[stage], megabytes)

    report = sw.run_genomes(directory, scratch / "run", jobs=jobs, job=sw.Job(record_progress))
    times = [*checkpoints.values(), get_cpu_seconds()]
    stage_seconds = {stage: end - start for stage, start, end in zip(checkpoints, times, times[1:], strict=False)}
    for stage, seconds in stage_seconds.items():
        print(f"{stage:10} {seconds:7.1f} CPU s {peaks[stage]:6.0f} MB")
    family_seconds = sum(seconds for stage, seconds in stage_seconds.items() if "quarter" in stage) / report.families
    table_seconds = measure_tables(scratch)
    print(f"{report.solved:,} of {report.families:,} solved; {1 - report.unconverged / report.solved:.1%} converged")
    print(f"a family: {family_seconds:.3f} CPU s, of which {table_seconds:.3f} for its table")
    print(f"F1 {compute_f1(scratch / 'run', directory / 'truth.tsv'):.3f}")
    return (
        table_seconds <= MAX_TABLE_SECONDS
        and family_seconds - table_seconds <= MAX_POSTERIOR_SECONDS
        and max(peaks.values()) < MAX_MEGABYTES
    )


def measure_tables(scratch: Path, family_count: int = 100) -> float:
    """Return the mean CPU time of a table, for families drawn as in the large genomes."""
    families = [
        directories.simulate_orthogroup(number, SPECIES_TREE, 10, ("mouse", "rat") * (number % 7 == 0))[0]
        for number in range(1, family_count + 1)
    ]
    directory, job = directories.write_genome_directory(scratch / "small", families, SPECIES_TREE), sw.Job()
    with ExitStack() as cleanup:
        plan = GenomeSet(directory, sw.Rules(), sw.ReadOptions(), None, None, job).make_plan(cleanup, 1, job)
        start_time = time.process_time()
        for entry in plan.entries:
            assert entry.load
            entry.load().content.build_table()
        return (time.process_time() - start_time) / family_count


def measure_reading(directory: Path) -> bool:
    """Print the CPU time and memory of one reader. Return whether two of them fit in `MAX_MEGABYTES`."""
    members = [f"S{chromosome}X{index}" for chromosome in range(1, 21) for index in range(1000)]
    start_time = time.process_time()
    result = read_species(SpeciesFiles("human", directory / "human.gtf", directory / "human.fa"), members)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"{len(result.genes):,} genes: {time.process_time() - start_time:.1f} CPU s, {megabytes:.0f} MB")
    return len(result.genes) == len(members) and 2 * megabytes < MAX_MEGABYTES


def read_tsv(path: Path) -> list[dict[str, str]]:
    """Return the rows of `path` by heading."""
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def compute_f1(run_directory: Path, truth_path: Path) -> float:
    """Return the F1 of the pairs of different genes' transcripts that share a group, over all transcripts."""
    isoforms, truth = read_tsv(run_directory / "isoforms.tsv"), read_tsv(truth_path)
    genes = {row["transcript"]: row["gene"] for row in isoforms}

    def list_pairs(rows: list[dict[str, str]], column: str) -> set[tuple[str, str]]:
        groups = defaultdict(list)
        for row in rows:
            groups[row["family"], row[column]].append(row["transcript"])
        pairs = (pair for names in groups.values() for pair in combinations(sorted(names), 2))
        return {(first, second) for first, second in pairs if genes.get(first, first) != genes.get(second, second)}

    actual, expected = list_pairs(isoforms, "group"), list_pairs(truth, "lineage")
    return 2 * len(actual & expected) / (len(actual) + len(expected))


def measure_accuracy(directory: Path, truth_path: Path, scratch: Path, jobs: int) -> bool:
    """Print the F1 from the genomes and from transcriptomes made of them. Return whether both meet their targets."""
    genomes, copy = GenomeSet(directory, sw.Rules(), sw.ReadOptions(), None, None, sw.Job()), scratch / "transcriptomes"
    copy.mkdir()
    for name in "Orthogroups.tsv", "species.nwk":
        (directory / name).copy_into(copy)
    for species, species_files in genomes.species_files.items():
        assert not isinstance(species_files, str)
        members = [member for item in genomes.orthogroups for owner, member in item.members if owner == species]
        genes = (gene.decode_annotated() for gene in read_species(species_files, members).genes)
        records = (
            f">{isoform.name} cdna gene:{gene.identifier}\n{gene.splice_exons(isoform.exons)}\n"
            for gene in genes
            for isoform in gene.isoforms
        )
        (copy / f"{species}.fa").write_text("".join(records))
    is_accurate = True
    for label, path, target in ("genomes", directory, MIN_GENOME_F1), ("transcriptomes", copy, MIN_TRANSCRIPTOME_F1):
        report = sw.run_genomes(path, scratch / f"{label}-run", jobs=jobs)
        f1 = compute_f1(report.folder, truth_path)
        print(f"{label}: F1 {f1:.3f}; {report.solved} of {report.families} solved, {report.unconverged} unconverged")
        is_accurate &= f1 >= target
    return is_accurate


def write_example() -> bool:
    """Write the bundled example: six orthogroups of four species, one with a duplication."""
    newick = "(((human:87,mouse:87):7,dog:94):66,opossum:160);\n"
    families = [
        directories.simulate_orthogroup(number, newick, 6, ("human", "mouse") * (number == 6))[0]
        for number in range(1, 7)
    ]
    directory = directories.write_genome_directory(
        Path(__file__).parents[1] / "resources/examples/genomes", families, newick
    )
    for path in *directory.glob("*.gtf"), *directory.glob("*.fa"):
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
        path.unlink()
    return True


def run_benchmark(args: argparse.Namespace, scratch: Path) -> bool:
    """Run the benchmark that `args` name, and return whether it meets its targets."""
    if args.benchmark == "example":
        return write_example()
    if args.benchmark == "accuracy":
        return measure_accuracy(args.paths[0], args.paths[1], scratch, args.jobs)
    directory = args.directory or scratch / "genomes"
    if not (directory / "Orthogroups.tsv").exists():
        directory.mkdir()
        write_large_genomes(directory, args.families)
    return measure_scale(directory, scratch, args.jobs) if args.benchmark == "scale" else measure_reading(directory)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=["scale", "reading", "accuracy", "example"])
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--families", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--directory", type=Path, help="keep the simulated genomes here, or reuse them")
    with tempfile.TemporaryDirectory() as name:
        sys.exit(0 if run_benchmark(parser.parse_args(), Path(name)) else 1)
