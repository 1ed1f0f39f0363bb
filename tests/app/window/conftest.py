import shutil
import threading

import pytest
from drawn_families import make_random_family

from splicewood import Settings, infer
from splicewood.io.load import get_example_path
from splicewood.parsimony import inference
from splicewood.parsimony.document import write_result


@pytest.fixture(autouse=True)
def default_model(monkeypatch):
    """Open new families with parsimony. A module overrides this fixture to test the real default."""
    monkeypatch.setattr("splicewood.project.forests.DEFAULT_SETTINGS", Settings())


@pytest.fixture
def mag_paths(tmp_path):
    """Return the paths of a copy of the MAG example's tree and table."""
    family_directory = shutil.copytree(get_example_path("MAG"), tmp_path / "MAG")
    return family_directory / "tree.nwk", family_directory / "exons.tsv"


@pytest.fixture
def tied_user(user, tmp_path):
    """Return the window driver with an open result that has at least six solutions."""
    result = next(candidate for seed in range(50) if len((candidate := infer(make_random_family(seed))).solutions) >= 6)
    write_result(result, tmp_path / "tied.json")
    user.open_paths(tmp_path / "tied.json")
    return user


class BlockingSolver:
    """Wraps `solve_family`, and blocks at each progress report until it is released or cancelled."""

    def __init__(self):
        self.waiting, self.released, self.jobs = threading.Event(), threading.Event(), []

    def __call__(self, family, settings, job, *arguments):
        report = job.report_progress

        def report_and_wait(*progress):
            report(*progress)
            self.waiting.set()
            while not (job.stop_reason or self.released.wait(0.002)):
                pass

        job.report_progress = report_and_wait
        self.jobs.append(job)
        return inference.solve_family(family, settings, job, *arguments)


@pytest.fixture
def blocking_solver(monkeypatch):
    monkeypatch.setattr("splicewood.analyses.solve_family", solver := BlockingSolver())
    return solver
