"""The published JSON Schemas. `python -m splicewood.schemas DIRECTORY` writes them."""

import sys
from pathlib import Path
from typing import Any

import msgspec

from splicewood.batch.orthologs import OrthologRunDocument
from splicewood.batch.run_file import RunDocument
from splicewood.exons.output import ExonsDocument
from splicewood.io.json_files import generate_json_schema
from splicewood.parsimony.gene_trees.documents import RankingDocument, SignalDocument
from splicewood.parsimony.schema import ResultDocument
from splicewood.parsimony.sweeps.document import SweepDocument
from splicewood.posterior.document import OrthologDocument
from splicewood.simulation.files import SimulationDocument

_DOCUMENTS = {
    "forests": ResultDocument,
    "orthologs": OrthologDocument,
    "orthologs.batch": OrthologRunDocument,
    "sweep": SweepDocument,
    "signal": SignalDocument,
    "ranking": RankingDocument,
    "simulation": SimulationDocument,
    "batch": RunDocument,
    "exons": ExonsDocument,
}


def build_schemas() -> dict[str, dict[str, Any]]:
    """Return the schemas by file name."""
    return {
        f"{name}-1.schema.json": generate_json_schema(shape, f"splicewood.{name}") for name, shape in _DOCUMENTS.items()
    }


if __name__ == "__main__":
    for file, schema in build_schemas().items():
        Path(sys.argv[1], file).write_bytes(msgspec.json.format(msgspec.json.encode(schema), indent=1) + b"\n")
