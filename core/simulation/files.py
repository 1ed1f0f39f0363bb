"""A simulated family as a directory, and its true forest as JSON. The TypedDicts also generate the schema."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from msgspec import Meta

from splicewood.errors import InputError
from splicewood.family import Source
from splicewood.forests.document import Leaf
from splicewood.io.atomic import StrPath, write_text
from splicewood.io.checksums import OutputDirectory
from splicewood.io.family_documents import TABLE_HEADER, format_gene_tree, make_table_rows
from splicewood.io.json_files import Index, InputRecord, Program, get_program_record, make_input_records, write_json
from splicewood.io.options import ReadOptions
from splicewood.io.table_files import write_table
from splicewood.io.trees import read_tree
from splicewood.simulation.scenario import Scenario
from splicewood.simulation.simulator import Simulation, simulate

FILES = "tree.nwk", "exons.tsv", "truth.json"
_ROOT_NOTE = "Simulated by splicewood - these are not real transcripts"
_LEGACY_HEADING = "[Simulated by splicewood: these are not real transcripts]\n"


class TrueTreeRecord(TypedDict):
    """The annotated descendants of one birth: a true group of orthologs."""

    born_in: Annotated[str, Meta(description="The gene on whose branch it arose.")]
    leaves: list[Leaf]


class SimulationDocument(TypedDict):
    """The true forest of a family from `splicewood simulate`. Later versions may add fields."""

    format: Literal["splicewood.simulation"]
    version: Literal[1]
    program: Program
    settings: Annotated[dict[str, Any], Meta(description='The options; shape is "given" for the user\'s own tree.')]
    inputs: list[InputRecord]
    hidden: Annotated[Index, Meta(description="Transcripts that were left unannotated.")]
    trees: list[TrueTreeRecord]


def simulation_to_dict(simulation: Simulation, sources: Iterable[Source] = ()) -> SimulationDocument:
    """Return the document of the scenario and the true forest. `sources` has the file of a given tree."""
    family, names = simulation.family, simulation.family.tree.names
    leaves: list[Leaf] = [
        {"gene": names[transcript.gene], "transcript": transcript.name} for transcript in family.transcripts
    ]
    return {
        "format": "splicewood.simulation",
        "version": 1,
        "program": get_program_record(),
        "settings": asdict(simulation.scenario) | ({"shape": "given"} if simulation.on_given_tree else {}),
        "inputs": make_input_records(sources),
        "hidden": simulation.hidden,
        "trees": [
            {"born_in": names[tree.born_in], "leaves": [leaves[leaf] for leaf in tree.leaves]}
            for tree in simulation.trees
        ],
    }


def check_output_directory(path: StrPath, sources: Sequence[Source] = ()) -> OutputDirectory:
    """Raise `InputError` if writing to `path` would replace anything but an unmodified simulation."""
    directory = OutputDirectory(Path(path), "simulate", FILES, _find_unmodified_legacy_files)
    directory.check_replaceable([source.path for source in sources])
    return directory


def write_simulation(simulation: Simulation, folder: StrPath, sources: Sequence[Source] = ()) -> None:
    """Write a family directory with its true forest. An edited file there is an `InputError`.

    Parameters
    ----------
    simulation : Simulation
        The result of `splicewood.simulate`.
    folder : str or path-like
        The output directory.
    sources : sequence of Source
        The file of a given tree, which is recorded and never overwritten.

    Examples
    --------
    >>> import splicewood as sw
    >>> sw.write_simulation(sw.simulate(sw.Scenario(genes=4)), "family")
    >>> len(sw.read_family("family").tree.leaves)
    4
    """
    family = simulation.family
    directory = OutputDirectory(Path(folder), "simulate", FILES, _find_unmodified_legacy_files)
    with directory.stage_files([source.path for source in sources]) as staged:
        tree_path, table_path, truth_path = staged.values()
        write_text(tree_path, format_gene_tree(family.tree, root_note=_ROOT_NOTE))
        write_table(table_path, TABLE_HEADER, make_table_rows(family))
        write_json(truth_path, simulation_to_dict(simulation, sources))


def _find_unmodified_legacy_files(directory: Path) -> list[str]:
    """Repeat the simulation that truth.json records, and return the names of the files that equal its output."""
    tree_path, table_path, truth_path = (directory / name for name in FILES)
    try:
        truth = json.loads(truth_path.read_bytes())
        settings, tree = dict(truth["settings"]), None
        if settings["shape"] == "given":
            del settings["shape"]
            tree = read_tree(tree_path, ReadOptions())
        simulation = simulate(Scenario(**settings), tree)
        expected_truth = dict(simulation_to_dict(simulation)) | {key: truth[key] for key in ("program", "inputs")}
    except OSError, ValueError, TypeError, KeyError, RecursionError, InputError:
        return []
    gene_tree, rows = simulation.family.tree, [TABLE_HEADER, *make_table_rows(simulation.family)]
    expected_texts = {
        tree_path: (_LEGACY_HEADING + format_gene_tree(gene_tree), format_gene_tree(gene_tree, root_note=_ROOT_NOTE)),
        table_path: ("".join("\t".join(row) + "\n" for row in rows),),
    }
    names = [
        path.name
        for path, texts in expected_texts.items()
        if path.is_file() and path.read_bytes() in map(str.encode, texts)
    ]
    return names + [truth_path.name] * (truth == expected_truth)
