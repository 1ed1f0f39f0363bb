import json

from annotation_files import write_gene_list
from simulated_genomes import simulate_genomes

from splicewood.app.cli import main


def test_exons_output_is_valid_input_for_infer(tmp_path, capsys):
    input_directory, output_directory = (
        write_gene_list(tmp_path / "in", *simulate_genomes(2, genes=4, exons=6)),
        tmp_path / "out",
    )
    assert main(["exons", str(input_directory), "-o", str(output_directory)]) == 0
    assert "4 genes" in capsys.readouterr().out
    assert (
        (output_directory / "exon_map.tsv").read_text().startswith("gene\ttranscript\tsource_exon\texon\tstart\tend\n")
    )
    assert main(["infer", str(output_directory), "--json", "-"]) == 0
    coding_result = json.loads(capsys.readouterr().out)
    assert coding_result["optimal"]
    assert (
        main(["exons", str(input_directory / "genes.tsv"), "-o", str(output_directory), "--utrs", "--json", "-"]) == 0
    )
    document = json.loads(capsys.readouterr().out)
    assert (document["format"], document["settings"]["utrs"]) == ("splicewood.exons", True)
    assert len(document["exons"]) == len(coding_result["exons"]) + 3


def test_invalid_input_exits_2_without_output(tmp_path, capsys):
    input_directory, output_directory = (
        write_gene_list(tmp_path / "in", *simulate_genomes(2, genes=2, exons=6)),
        tmp_path / "out",
    )
    for options, expected_message in (
        (["--max-tsl", "9"], "from 1 to 5"),
        (["--min-intron", "9999"], "no transcript passes"),
        (["--json", str(input_directory / "genes.tsv")], "is an input"),
        (["--json", str(output_directory / "exons.tsv")], "two outputs"),
    ):
        assert main(["exons", str(input_directory), "-o", str(output_directory), *options]) == 2
        assert expected_message in capsys.readouterr().err
        assert not output_directory.exists()
    assert main(["infer", str(input_directory)]) == 2
    assert "'splicewood exons' builds one" in capsys.readouterr().err
