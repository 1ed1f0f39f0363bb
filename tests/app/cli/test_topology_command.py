"""infer --method topology."""

import json
from importlib.resources import files

import jsonschema

import splicewood as sw
from splicewood.app.cli import main

COMMAND = ["infer", "--example", "MAG", "--method", "topology"]


def test_the_summary_and_the_json_report_the_search(capfd, tmp_path):
    path = tmp_path / "mag.json"
    assert main([*COMMAND, "--json", str(path)]) == 0
    stdout, document, result = capfd.readouterr().out, json.loads(path.read_text()), sw.read_result(path)
    schema = json.loads((files("splicewood.resources") / "schemas/forests-1.schema.json").read_text())
    jsonschema.validate(document, schema)
    seen_count, pruned_count, refined_count = (document["topologies"][key] for key in ("seen", "pruned", "refined"))
    assert seen_count == pruned_count + refined_count and refined_count > 0
    assert (
        "31, proven optimal" in stdout
        and f"{seen_count} seen, {pruned_count} pruned, {refined_count} refined" in stdout
    )
    assert result.settings.method == "topology"
    assert result.proof == sw.infer(result.family, result.settings).proof


def test_the_extended_model_is_refused(capfd):
    assert main([*COMMAND, "--model", "extended"]) == 2
    assert "only the basic model" in capfd.readouterr().err
