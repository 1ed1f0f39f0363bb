"""Discovery of the orthogroups, the species tree and each species' files in a directory of genomes."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from splicewood import resources
from splicewood.errors import InputError
from splicewood.io.directories import is_directory, is_file, list_directory
from splicewood.text import fold_name, format_names, quote_name

EXAMPLE_NAME = "genomes"
TREE_SUFFIXES = (".nwk", ".newick", ".nh", ".nhx", ".tre", ".tree", ".treefile", ".nex", ".nexus", ".txt")
TABLE_SUFFIXES = (".tsv", ".csv", ".xlsx", ".txt", ".tab")

_ANNOTATION_SUFFIXES = (".gtf", ".gff3", ".gff", ".bed12", ".bed")  # in order of preference
_FASTA_SUFFIXES = (".fa", ".fasta", ".fna", ".fas")
_ORTHOGROUP_STEMS = ("orthogroups", "n0", "families", "genefamilies", "martexport")  # in order of preference
_SPECIES_TREE_STEMS = ("species", "speciestree", "speciestreerooted", "tree")
_PROTEIN_WORDS = {"pep", "protein", "proteins", "proteome", "aa"}
_TRANSCRIPT_WORDS = {"cdna", "rna", "mrna", "transcripts", "transcriptome", "isoforms", "trinity"}
_PARTIAL_WORDS = {"cds", "ncrna", "abinitio"}  # downloads that are used only if there is no other


class SpeciesFiles(NamedTuple):
    """The files of a species. Without an `annotation`, `sequences` is a transcriptome, and otherwise a genome."""

    name: str
    annotation: Path | None
    sequences: Path
    other_paths: tuple[Path, ...] = ()  # the remaining files that are named after the species


def get_example_genomes() -> Path:
    """Return the bundled directory of simulated genomes: six orthogroups of four mammals.

    Returns
    -------
    Path
        A directory for `run_genomes` and `build_genome_exons`.

    Examples
    --------
    >>> import splicewood as sw
    >>> (sw.get_example_genomes() / "Orthogroups.tsv").read_text().split()[:5]
    ['Orthogroup', 'human', 'mouse', 'dog', 'opossum']
    """
    return Path(resources.__file__).with_name("examples") / EXAMPLE_NAME


def is_genome_directory(path: Path) -> bool:
    """Return whether `path` is a directory with a file of orthogroups and a FASTA file or annotation."""
    if not is_directory(path) or not find_orthogroup_files(path):
        return False
    if _find_by_stem(path, ("genes", "exons"), TABLE_SUFFIXES):  # one family, whatever else is beside it
        return False
    suffixes = *_ANNOTATION_SUFFIXES, *_FASTA_SUFFIXES
    return any(get_suffix(file) in suffixes for entry in _list_entries(path) for file in _list_files(entry))


def find_orthogroup_files(directory: Path) -> list[Path]:
    """Return the table of orthogroups in `directory`, or Compara's tables, or that of OrthoFinder's results."""
    if paths := _find_by_stem(directory, _ORTHOGROUP_STEMS, TABLE_SUFFIXES):
        return paths
    files = (file for entry in _list_entries(directory) for file in _list_files(entry))
    if paths := [path for path in files if "homologies" in path.name.lower() and get_suffix(path) in TABLE_SUFFIXES]:
        return paths
    # OrthoFinder 2 deprecates Orthogroups.tsv in favour of N0.tsv.
    for name in "Phylogenetic_Hierarchical_Orthogroups/N0.tsv", "Orthogroups/Orthogroups.tsv":
        for prefix in "", "Results_*/", "*/", "OrthoFinder/Results_*/":
            if paths := sorted(directory.glob(prefix + name)):
                return paths
    return []


def list_search_directories(directory: Path, orthogroups: Path) -> list[Path]:
    """Return `directory`, then the results directory of OrthoFinder if `orthogroups` is in one."""
    is_in_results = orthogroups.parent.name in ("Orthogroups", "Phylogenetic_Hierarchical_Orthogroups")
    return list(dict.fromkeys([directory, *[orthogroups.parent.parent] * is_in_results]))


def find_species_tree(directories: Sequence[Path]) -> Path | None:
    """Return the first species tree in `directories`, or None."""
    for directory in directories:
        for candidate in directory, directory / "Species_Tree":
            for path in _find_by_stem(candidate, _SPECIES_TREE_STEMS, TREE_SUFFIXES):
                if path.name.lower() != "species.txt" or _is_newick(path):  # that is as often a list of names
                    return path
    return None


def get_suffix(path: Path) -> str:
    """Return the suffix of `path` in lower case, ignoring `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def match_species(names: Iterable[str], labels: Collection[str]) -> dict[str, str]:
    """Return the label that each of `names` refers to, if one shares more leading dot-separated parts than any other.

    So `Homo_sapiens.GRCh38.115.gtf` refers to `Homo sapiens` and to `Homo_sapiens.GRCh38.pep.all`.
    """
    labels_by_prefix, labels_by_key = defaultdict(set), defaultdict(set)
    for label in labels:
        labels_by_key[fold_name(label)].add(label)
        for prefix in _list_prefixes(label):
            labels_by_prefix[prefix].add(label)
    matches = {}
    for name in names:
        prefix = next((prefix for prefix in reversed(_list_prefixes(name)) if prefix in labels_by_prefix), "")
        candidates = {name} if name in labels else labels_by_key.get(prefix) or labels_by_prefix.get(prefix, set())
        if len(candidates) == 1 and (prefix or name in labels):
            [matches[name]] = candidates
    return matches


def list_entry_names(directory: Path) -> list[str]:
    """Return the names of the entries of `directory` that are, or have, a FASTA file."""
    entries = _list_entries(directory)
    return [entry.name for entry in entries if any(get_suffix(path) in _FASTA_SUFFIXES for path in _list_files(entry))]


def group_files_by_species(directory: Path, labels: Collection[str]) -> dict[str, list[Path]]:
    """Return the files that are named after each of `labels`, or are in a subdirectory that is."""
    entries = _list_entries(directory)
    # A file also belongs to `human` if it is called human_genome.fa, unless its whole name fits another species.
    stems = {entry.name: re.sub(r"[_-][^_.-]+(?:\..*)?$", "", entry.name) for entry in entries}
    direct_matches, stem_matches = match_species(stems, labels), match_species(stems.values(), labels)
    direct_files, stem_files = defaultdict[str, list[Path]](list), defaultdict[str, list[Path]](list)
    for entry in entries:
        if label := direct_matches.get(entry.name):
            direct_files[label] += _list_files(entry)
        elif label := stem_matches.get(stems[entry.name]):
            stem_files[label] += _list_files(entry)
    files = {}
    for label in labels:
        claimed_roles = {_get_role(path) for path in direct_files[label]} - {()}
        files[label] = direct_files[label] + [
            path for path in stem_files[label] if _get_role(path) not in claimed_roles
        ]
    return files


def choose_species_files(name: str, paths: Sequence[Path], directory: Path) -> SpeciesFiles | str:
    """Return the roles of the files `paths` of species `name`, or the reason why they do not suffice."""
    annotations = [path for path in paths if get_suffix(path) in _ANNOTATION_SUFFIXES]
    best_suffix = min(map(get_suffix, annotations), key=_ANNOTATION_SUFFIXES.index, default="")
    annotations = [path for path in annotations if get_suffix(path) == best_suffix]
    fasta_paths = [
        path for path in paths if get_suffix(path) in _FASTA_SUFFIXES and not _has_word(path, _PROTEIN_WORDS)
    ]
    genomes = [path for path in fasta_paths if not _has_word(path, _TRANSCRIPT_WORDS | _PARTIAL_WORDS)]
    if not fasta_paths:
        missing = "a genome" if annotations else "an annotation and a genome, or a transcriptome"
        return f"no file has {missing} of this species, such as {quote_name(name + '.fa')}"
    if not annotations or not genomes:
        transcriptomes = [path for path in fasta_paths if not _has_word(path, {"dna", "genome", "genomic"})]
        if not transcriptomes:
            return f"it has a genome but no annotation, such as {quote_name(name + '.gtf')}"
        annotations, genomes = [], [path for path in transcriptomes if not _has_word(path, _PARTIAL_WORDS)]
        genomes = genomes or transcriptomes
    for role, candidates in ("annotation", annotations), ("genome" if annotations else "transcriptome", genomes):
        if len(candidates) > 1:
            names = format_names([path.name for path in candidates])
            raise InputError(f"the {role} of {quote_name(name)} could be {names}. Keep only one here", str(directory))
    other_paths = tuple(path for path in paths if not _get_role(path))
    return SpeciesFiles(name, next(iter(annotations), None), genomes[0], other_paths)


def _get_role(path: Path) -> tuple[str, ...]:
    return next((suffixes for suffixes in (_ANNOTATION_SUFFIXES, _FASTA_SUFFIXES) if get_suffix(path) in suffixes), ())


def _has_word(path: Path, words: Collection[str]) -> bool:
    return any(word in words for word in re.split(r"[\W_]+", path.name.lower()))


def _is_newick(path: Path) -> bool:
    with path.open("rb") as file:
        return b"(" in file.read(100)


def _list_prefixes(name: str) -> list[str]:
    parts = name.split(".")
    return [prefix for count in range(len(parts)) if (prefix := fold_name(".".join(parts[: count + 1])))]


def _list_entries(directory: Path) -> list[Path]:
    return sorted(path for path in list_directory(directory) if not path.name.startswith("."))


def _list_files(entry: Path) -> list[Path]:
    if not is_directory(entry):
        return [entry]
    try:
        return [path for path in _list_entries(entry) if not is_directory(path)]
    except InputError:  # an unrelated directory, such as lost+found
        return []


def _find_by_stem(directory: Path, stems: Sequence[str], suffixes: Sequence[str]) -> list[Path]:
    """Return the file in `directory` with the earliest of `stems`, and then of `suffixes`, in a list of at most one."""
    ranked_paths = [
        (stems.index(stem), suffixes.index(get_suffix(path)), path)
        for path in _list_entries(directory)
        if get_suffix(path) in suffixes
        and (stem := fold_name(Path(path.name.removesuffix(".gz")).stem)) in stems
        and is_file(path)
    ]
    return [min(ranked_paths)[2]] if ranked_paths else []
