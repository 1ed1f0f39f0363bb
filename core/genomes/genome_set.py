"""A directory of genomes whose files have been read, as the plan of a run."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from splicewood.batch.discovery import BatchPlan, FamilyEntry
from splicewood.batch.family_input import FamilyInput, InMemoryFile
from splicewood.errors import InputError
from splicewood.exons.rules import Rules
from splicewood.exons.streaming import raise_on_halt
from splicewood.family import Source
from splicewood.genomes import layout
from splicewood.genomes.extraction import GeneStore, extract_genes
from splicewood.genomes.families import FamilyMember, OrthogroupBuilder, parse_species_tree
from splicewood.genomes.orthogroups import Orthogroup, read_orthogroups
from splicewood.genomes.transcriptomes import GENE_TABLE_NAME
from splicewood.genomes.user_trees import UserTrees
from splicewood.io.atomic import StrPath
from splicewood.io.directories import is_directory, list_directory
from splicewood.io.options import ReadOptions
from splicewood.jobs import Job
from splicewood.text import fold_name, format_count, format_names, quote_name

PROBLEMS = "problems.tsv"
_MAX_REPORTED_PROBLEMS = 3


class Problem(NamedTuple):
    """A row of problems.tsv: a member of an orthogroup that was left out or is doubtful."""

    family: str
    species: str
    member: str
    problem: str


@dataclass
class InputSummary:
    """What was read from a directory of genomes, and what was wrong with it."""

    orthogroups: str = ""  # the path of their file
    species_tree: str | None = None
    genome_count: int = 0
    transcriptome_count: int = 0
    species_warnings: dict[str, str] = field(default_factory=dict)
    problem_count: int = 0  # the rows of problems.tsv
    first_problems: list[Problem] = field(default_factory=list)  # of species without a warning

    def format_sources(self) -> str:
        """Return the counts of species and the names of the shared files, as text."""
        counts = (self.genome_count, "genome"), (self.transcriptome_count, "transcriptome")
        tree = Path(self.species_tree).name if self.species_tree else "no species tree"
        return ", ".join([*(format_count(*item) for item in counts if item[0]), Path(self.orthogroups).name, tree])

    def list_messages(self) -> list[str]:
        """Return a line for each species' warning and for each of the first problems."""
        return [
            *(f"{species}: {warning}" for species, warning in self.species_warnings.items()),
            *(f"{row.family}, {row.species} {quote_name(row.member)}: {row.problem}" for row in self.first_problems),
        ]


class GenomeSet:
    """The orthogroups of `directory`, and their species' files. The constructor reads no annotation or genome."""

    @raise_on_halt()
    def __init__(
        self,
        directory: StrPath,
        rules: Rules,
        options: ReadOptions,
        orthogroups: StrPath | None,
        species_tree: StrPath | None,
        job: Job,
    ):
        self.directory, self._rules, self._options = Path(directory).absolute(), rules, options
        if not is_directory(self.directory):
            raise InputError("there is no such directory", str(directory))
        paths = [Path(orthogroups).absolute()] if orthogroups else layout.find_orthogroup_files(self.directory)
        if not paths:
            reason = "this directory has no Orthogroups.tsv, N0.tsv, families.tsv or Compara homologies (--orthogroups)"
            raise InputError(reason, str(directory))
        self.orthogroup_paths = paths
        self.orthogroups = read_orthogroups(paths, options, layout.list_entry_names(self.directory), job)
        directories = layout.list_search_directories(self.directory, paths[0])
        tree_path = Path(species_tree).absolute() if species_tree else layout.find_species_tree(directories)
        self.species_tree = InMemoryFile.from_path(tree_path) if tree_path else None
        self._user_trees = UserTrees(directories)
        labels = list(dict.fromkeys(label for orthogroup in self.orthogroups for label, _ in orthogroup.members))
        self._species_by_label, self.species_files = self._find_species(labels)
        rules.check_species(list(self.species_files))
        self._store: GeneStore
        self._rules_checksum = _hash(asdict(rules) | {"species_genetic_codes": dict(rules.species_genetic_codes)})

    @property
    def input_paths(self) -> list[str]:
        """The files that all families share, which no output may replace."""
        species_paths = (
            path
            for files in self.species_files.values()
            if not isinstance(files, str)
            for path in (files.annotation, files.sequences, *files.other_paths)
        )
        return [str(path) for path in (*self.orthogroup_paths, *species_paths) if path]

    def check_output_directory(self, path: Path) -> None:
        """Raise `InputError` if outputs in `path` could be mistaken for inputs by the next run."""
        if path.resolve() == self.directory.resolve():
            raise InputError("the output directory must differ from the directory of genomes", str(path))

    @raise_on_halt()
    def make_plan(self, cleanup: ExitStack, jobs: int | None, job: Job) -> BatchPlan:
        """Read every species with `jobs` processes. The plan's families can be loaded until `cleanup` is closed."""
        members = defaultdict[str, dict[str, None]](dict)
        for orthogroup in self.orthogroups:
            for label, member in orthogroup.members:
                members[self._species_by_label[label]][member] = None
        self._store = cleanup.enter_context(closing(GeneStore()))
        extract_genes(
            self.species_files, {name: list(names) for name, names in members.items()}, self._store, jobs, job
        )
        source = str(self.orthogroup_paths[0])
        entries = [FamilyEntry(item.name, source, load=partial(self._load_family, item)) for item in self.orthogroups]
        return BatchPlan(entries, self.species_tree.path if self.species_tree else None, self.input_paths)

    def iterate_problems(self) -> Iterator[Problem]:
        """Yield the members that were left out, and the genes that are also in an earlier orthogroup."""
        first_families = defaultdict[str, dict[str, str]](dict)
        for orthogroup in self.orthogroups:
            if not orthogroup.members:
                yield Problem(orthogroup.name, "", "", "the orthogroup is empty")
            for label, member in dict.fromkeys(orthogroup.members):
                species = self._species_by_label[label]
                identifier, error = self._store.find_member(species, member)
                if identifier is None:
                    yield Problem(orthogroup.name, species, member, f"left out: {error}")
                elif (family := first_families[species].setdefault(identifier, orthogroup.name)) != orthogroup.name:
                    reason = f"kept, but its gene {quote_name(identifier)} is also in {quote_name(family)}"
                    yield Problem(orthogroup.name, species, member, reason)

    def summarise_inputs(self) -> InputSummary:
        """Return what `make_plan` has read, and the first problems."""
        annotations = [files.annotation for files in self.species_files.values() if not isinstance(files, str)]
        summary = InputSummary(
            str(self.orthogroup_paths[0]),
            self.species_tree.path if self.species_tree else None,
            len(annotations) - annotations.count(None),
            annotations.count(None),
            dict(sorted(self._store.warnings.items())),
        )
        for problem in self.iterate_problems():
            summary.problem_count += 1
            is_reported = not problem.member or problem.species in summary.species_warnings
            if not is_reported and len(summary.first_problems) < _MAX_REPORTED_PROBLEMS:
                summary.first_problems.append(problem)
        return summary

    def _find_species(self, labels: Sequence[str]) -> tuple[dict[str, str], dict[str, layout.SpeciesFiles | str]]:
        """Return the species of each of `labels`, named as in the species tree, and its files or why it has none."""
        spellings: dict[str, str] = {}  # "Homo sapiens" and "homo_sapiens" are one species
        names = {label: spellings.setdefault(fold_name(label), label) for label in labels}
        paths = layout.group_files_by_species(self.directory, list(spellings.values()))
        assigned_paths = {path for species_paths in paths.values() for path in species_paths}
        shared_tables = [
            path
            for path in sorted(list_directory(self.directory))
            if GENE_TABLE_NAME.match(path.name) and path not in assigned_paths
        ]
        files = {
            name: layout.choose_species_files(name, [*species_paths, *shared_tables], self.directory)
            for name, species_paths in paths.items()
        }
        if not (present_names := [name for name, entry in files.items() if not isinstance(entry, str)]):
            if not files:
                raise InputError("every orthogroup is empty", str(self.orthogroup_paths[0]))
            name, reason = next(iter(files.items()))
            reason = f"no species of the orthogroups has its files here. For {quote_name(name)}, {reason}"
            raise InputError(reason, str(self.directory))
        leaves = {}
        if self.species_tree:
            tree = parse_species_tree(self.species_tree, self._options)
            leaf_names = [tree.names[leaf] for leaf in tree.list_leaves()]
            renames = dict(self._options.renames)
            matches = layout.match_species([renames.get(name, name) for name in present_names], leaf_names)
            leaves = {name: matches[key] for name in present_names if (key := renames.get(name, name)) in matches}
            # Two species may not share a leaf, as D.yakuba and D.simulans would share the only one of their genus.
            owners = {leaf: name for name, leaf in sorted(leaves.items(), key=lambda pair: pair[0] == pair[1])}
            if missing_names := [name for name in present_names if owners.get(leaves.get(name, "")) != name]:
                reason = (
                    f"the species tree has no leaf for {format_names(missing_names)}, only {format_names(leaf_names)}"
                )
                raise InputError(f"{reason}. Add it, or give --rename SPECIES=LEAF", self.species_tree.path)
        return {label: leaves.get(name, name) for label, name in names.items()}, {
            leaves.get(name, name): entry if isinstance(entry, str) else entry._replace(name=leaves.get(name, name))
            for name, entry in files.items()
        }

    def _load_family(self, orthogroup: Orthogroup) -> FamilyInput:
        names_by_gene, errors = defaultdict(set), []
        for label, member in orthogroup.members:
            species = self._species_by_label[label]
            identifier, error = self._store.find_member(species, member)
            if identifier is None:
                errors.append(f"{quote_name(member)} of {species}: {error}")
            else:
                names_by_gene[species, identifier].add((label, member))
        if not names_by_gene:
            raise InputError(f"all its members were left out. {errors[0]}" if errors else "the orthogroup is empty")
        members = tuple(
            FamilyMember(self._store.get_gene(*key), tuple(sorted(names)))
            for key, names in sorted(names_by_gene.items())
        )
        gene_tree = self._user_trees.read_tree(orthogroup)
        # Only a gene tree's leaves can depend on how the members are named.
        genes = [(item.gene.species, item.gene.decompress(), item.names if gene_tree else ()) for item in members]
        options = self._options
        rooting = options.tree, options.outgroup, options.midpoint, options.keep_root
        checksum = _hash([genes, self._rules_checksum, rooting])
        sources = (
            *(
                Source(role, file.path, hashlib.sha256(file.data).hexdigest())
                for role, file in (("tree", gene_tree), ("species tree", self.species_tree))
                if file
            ),
            Source("genes", str(self.orthogroup_paths[0]), checksum),
        )
        builder = OrthogroupBuilder(
            orthogroup.name, members, gene_tree, self.species_tree, sources, self._rules, options
        )
        species_by_gene = dict(zip(builder.list_gene_names(), (item.gene.species for item in members), strict=True))
        return FamilyInput(orthogroup.name, builder, sources, species_by_gene)


def _hash(value: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(value, order="deterministic")).hexdigest()
