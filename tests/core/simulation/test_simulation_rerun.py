import shutil
from pathlib import Path

import pytest

from splicewood.app.cli import main
from splicewood.simulation.files import FILES

LEGACY_SAMPLES = Path(__file__).with_name("samples")  # written by version 0.1.0


@pytest.fixture(params=["current", "output-1", "output-1-given-tree"])
def output_directory(request, tmp_path):
    if request.param != "current":
        return shutil.copytree(LEGACY_SAMPLES / request.param, tmp_path / "out")
    assert main(["simulate", "-o", str(tmp_path / "out"), "--genes", "3", "-q"]) == 0
    return tmp_path / "out"


def read_files(directory):
    return {name: (directory / name).read_bytes() for name in FILES}


def test_an_unedited_simulation_is_replaced(output_directory):
    previous = read_files(output_directory)
    assert main(["simulate", "-o", str(output_directory), "--genes", "5", "-q"]) == 0
    assert not previous.items() & read_files(output_directory).items()


@pytest.mark.parametrize(
    ("name", "old", "new"), [("tree.nwk", ";", "; "), ("exons.tsv", "t1", "mine"), ("truth.json", '"t1"', '"mine"')]
)
def test_an_edited_simulation_is_refused(output_directory, name, old, new, capsys):
    path = output_directory / name
    path.write_text(path.read_text().replace(old, new, 1))
    expected = read_files(output_directory)
    assert main(["simulate", "-o", str(output_directory)]) == 2
    assert f"{name} has changed" in capsys.readouterr().err
    assert read_files(output_directory) == expected
