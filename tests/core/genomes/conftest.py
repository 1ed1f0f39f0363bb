import pytest
from genome_directories import simulate_orthogroup, write_genome_directory
from genomes import disable_subprocesses


@pytest.fixture(scope="session")
def families():
    """Four one-to-one families of human, mouse and dog."""
    return [simulate_orthogroup(number, exon_count=6)[0] for number in range(1, 5)]


@pytest.fixture
def directory(families, tmp_path):
    return write_genome_directory(tmp_path / "genomes", families)


@pytest.fixture
def in_process(monkeypatch):
    disable_subprocesses(monkeypatch)
