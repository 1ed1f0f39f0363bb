"""Writers for batch inputs, and readers that make batch outputs comparable."""

import csv
import json
from pathlib import Path

import splicewood as sw
from splicewood.batch import runner
from splicewood.batch.task import solve_families
from splicewood.io.family_documents import TABLE_HEADER, format_gene_tree, make_table_rows

#        ┌──── 4 ──── fish
#   root ┤       ┌─ 3 ── bird
#        └─ 1 ─ amniote      ┌ 1 ─ mouse
#                └─ 2 ─ mammal
#                            └ 1 ─ human
SPECIES = "(fish:4,(bird:3,(mouse:1,human:1)mammal:2)amniote:1)root;"


def write_family_directory(directory, rows, newick=SPECIES):
    directory.mkdir(parents=True, exist_ok=True)
    if newick:
        (directory / "tree.nwk").write_text(newick)
    (directory / "exons.tsv").write_text("".join("\t".join(row) + "\n" for row in [TABLE_HEADER, *rows]), "utf-8")
    return directory


def write_genome(directory, family_count, genes=5):
    """Write `family_count` families simulated on one tree, and return the tree."""
    tree = sw.simulate(sw.Scenario(genes=genes)).family.tree
    for index in range(family_count):
        scenario = sw.Scenario(transcripts=3, exons=10, birth_rate=0.3, death_rate=0.3, change_rate=0.3, seed=index)
        write_family_directory(
            directory / f"f{index}", make_table_rows(sw.simulate(scenario, tree).family), format_gene_tree(tree)
        )
    return tree


def read_tsv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def read_outputs(directory):
    """Return the content of every file of a run except its journal, without timings."""
    files = {str(path.relative_to(directory)): path for path in directory.rglob("*") if path.is_file()}
    return {
        name: json.loads(path.read_bytes()) | {"seconds": None} if path.suffix == ".json" else path.read_bytes()
        for name, path in files.items()
        if name != ".splicewood-journal"
    }


def disable_subprocesses(monkeypatch):
    """Run tasks in this process, which avoids the start-up time of a worker."""
    monkeypatch.setattr(runner.LocalWorkers, "_run_task", lambda self, config, inputs: solve_families(config, inputs))
