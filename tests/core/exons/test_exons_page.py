import json
import re
from pathlib import Path

import jsonschema
from annotation_files import write_ensembl, write_gene_list
from simulated_genomes import simulate_genomes

from splicewood import Rules, build_exons
from splicewood.exons import annotation, output
from splicewood.schemas import build_schemas

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs" / "exons.md").read_text(encoding="utf-8")


def test_documented_example_writes_the_documented_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_gene_list(tmp_path / "kinase", *simulate_genomes(1, genes=3, exons=6))
    namespace = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], namespace)
    assert namespace["result"].optimal
    for name in output.FILES[2:]:
        headings = (tmp_path / "kinase-exons" / name).read_text().split("\n")[0].split("\t")
        assert f"| `{name}` | " + ", ".join(f"`{heading}`" for heading in headings) in PAGE
    assert f"{annotation.MAX_GENES:,} genes, and a gene at most {annotation.MAX_GENE_BASES:,} bases" in PAGE


def test_json_output_matches_the_published_schema(tmp_path):
    published = json.loads((ROOT / "resources/schemas/exons-1.schema.json").read_text())
    assert published == build_schemas()["exons-1.schema.json"]
    genes, tree = simulate_genomes(2, genes=3, exons=4)
    built = build_exons(write_ensembl(tmp_path, genes, tree, dict.fromkeys(genes[1].exons, 5)), rules=Rules(max_tsl=3))
    document = json.loads(json.dumps(output.exons_to_dict(built)))
    jsonschema.validate(document, published)
    assert set(document) == set(published["properties"])
    assert set(document["settings"]) == set(published["$defs"]["RulesRecord"]["properties"])
    assert document["left_out"] and document["lost_genes"] == ["g1"]
