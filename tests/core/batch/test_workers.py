"""Runs with subprocesses, killed processes and a Dask cluster match an uninterrupted run."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from unittest.mock import MagicMock

import psutil
import pytest
from genomes import read_outputs, read_tsv, write_genome

import splicewood as sw
from splicewood.batch import local
from splicewood.batch.dispatch import WorkerLost
from splicewood.batch.task import BatchConfig

FAMILY_COUNT = 90
FAULTY_WORKER_SCRIPT = """
import os, pathlib, sys, time
from splicewood.batch import local_worker, task
solve, marker = task._solve_family, pathlib.Path(sys.argv[1])
def solve_with_faults(config, family_input):
    if family_input.name == "f7" and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), 9)
    if family_input.name == "crash":
        os.kill(os.getpid(), 9)
    if family_input.name == "hang":
        time.sleep(600)
    print("library output")
    return solve(config, family_input)
task._solve_family = solve_with_faults
local_worker.main()
"""


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    directory = tmp_path_factory.mktemp("genome")
    write_genome(directory, FAMILY_COUNT)
    return directory


@pytest.fixture(scope="module")
def expected_outputs(genome, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("unbroken")
    assert sw.run_batch(genome, output_directory, jobs=2).solved == FAMILY_COUNT
    return read_outputs(output_directory)


@pytest.fixture
def fault_injection(monkeypatch, tmp_path):
    monkeypatch.setattr(local, "_COMMAND", [sys.executable, "-P", "-c", FAULTY_WORKER_SCRIPT, str(tmp_path / "killed")])


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_tasks_of_a_killed_worker_are_retried(genome, expected_outputs, fault_injection, tmp_path):
    sw.run_batch(genome, tmp_path / "out", jobs=1)
    assert (tmp_path / "killed").exists()
    assert read_outputs(tmp_path / "out") == expected_outputs


def test_a_family_that_kills_its_workers_fails_alone(genome, fault_injection, tmp_path):
    (tmp_path / "crash").symlink_to(genome / "f0")
    others = [genome / f"f{number}" for number in range(10, 22)]
    report = sw.run_batch([others[0], tmp_path / "crash", *others[1:]], tmp_path / "out", jobs=1)
    statuses = {row["family"]: row["status"] for row in read_tsv(tmp_path / "out/summary.tsv")}
    assert "its worker died (signal 9)" in statuses.pop("crash")
    assert (report.failed, list(statuses.values())) == (1, ["ok"] * 12)


def test_a_worker_that_hangs_is_killed(genome, fault_injection, tmp_path, monkeypatch):
    monkeypatch.setattr(local, "GRACE_SECONDS", 0.2)
    (tmp_path / "hang").symlink_to(genome / "f0")
    report = sw.run_batch(tmp_path / "hang", tmp_path / "out", sw.Settings(time_limit=0.1))
    assert "ran far past the time limit" in report.first_failures[0].status


def test_infinite_time_limit_is_accepted(genome, tmp_path):
    assert sw.run_batch(genome / "f0", tmp_path / "out", sw.Settings(time_limit=float("inf"))).solved == 1
    assert sw.read_run(tmp_path / "out").result("f0").optimal


def test_a_killed_run_resumes(genome, expected_outputs, tmp_path):
    output_directory = tmp_path / "out"
    run = psutil.Popen(
        [sys.executable, "-m", "splicewood", "batch", str(genome), "-o", str(output_directory), "-j", "1", "-q"]
    )
    try:
        wait_until(lambda: len(list(output_directory.glob("families/*.json"))) > FAMILY_COUNT // 3)
        [worker] = run.children()
    finally:
        run.kill()
        run.wait()
    wait_until(lambda: has_exited(worker))
    with pytest.raises(sw.InputError, match="has not finished"):
        sw.read_run(output_directory)
    assert 0 < sw.run_batch(genome, output_directory, jobs=1).reused < FAMILY_COUNT
    assert read_outputs(output_directory) == expected_outputs


@pytest.mark.parametrize(("signal_name", "recipients"), [("SIGTERM", "all"), ("SIGHUP", "group"), ("SIGTERM", "run")])
def test_a_termination_signal_acts_as_ctrl_c(signal_name, recipients, tmp_path, genome):
    output_directory, signal_number = tmp_path / "out", getattr(signal, signal_name)
    (tmp_path / "hang").symlink_to(genome / "f0")
    worker_command = [sys.executable, "-P", "-c", FAULTY_WORKER_SCRIPT, str(tmp_path / "killed")]
    script = f"""
import sys
from splicewood.app.cli import main
from splicewood.batch import local
local._COMMAND = {worker_command!r}
sys.exit(main(sys.argv[1:]))
"""
    command = [
        sys.executable,
        "-P",
        "-c",
        script,
        "batch",
        genome / "f1",
        tmp_path / "hang",
        "-o",
        output_directory,
        "-j1",
        "-q",
    ]
    with psutil.Popen(command, start_new_session=True, stderr=subprocess.PIPE, text=True) as run:
        try:
            wait_until((output_directory / "families/f1.json").exists)
            [worker] = run.children()
            if recipients == "all":  # as Slurm does
                worker.send_signal(signal_number)
            (os.kill if recipients == "run" else os.killpg)(run.pid, signal_number)
            assert "1 family not run" in run.communicate(timeout=60)[1]
        finally:
            if run.poll() is None:
                run.kill()
    assert run.returncode == 130 and has_exited(worker)
    assert [row.status[:7] for row in sw.read_run(output_directory).families] == ["ok", "not run"]
    assert [path.name for path in output_directory.rglob(".*")] == [".splicewood-journal"]


@pytest.fixture
def local_cluster(tmp_path, fault_injection):
    """One two-thread worker in this process, so that it starts the fault-injecting subprocesses."""
    distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    loopback |= {"worker_dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    size = {"n_workers": 1, "threads_per_worker": 2, "processes": False}
    with distributed.LocalCluster(**size, **loopback, local_directory=str(tmp_path)) as cluster:
        yield cluster


def list_solver_processes():
    return [
        child
        for child in psutil.Process().children()
        if not has_exited(child) and FAULTY_WORKER_SCRIPT in child.cmdline()
    ]


def test_on_dask_a_crashing_family_fails_alone(genome, local_cluster, tmp_path):
    (tmp_path / "crash").symlink_to(genome / "f0")
    inputs = [tmp_path / "crash", *(genome / f"f{number}" for number in range(10, 22))]
    report = sw.run_batch(inputs, tmp_path / "out", scheduler=local_cluster.scheduler_address)
    assert (report.solved, [row.family for row in report.first_failures]) == (12, ["crash"])
    assert not list_solver_processes()


def test_on_dask_an_unresponsive_family_times_out(genome, local_cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(local, "GRACE_SECONDS", 0.2)
    (tmp_path / "hang").symlink_to(genome / "f0")
    settings, address = sw.Settings(time_limit=0.1), local_cluster.scheduler_address
    report = sw.run_batch(tmp_path / "hang", tmp_path / "out", settings, scheduler=address)
    assert "ran far past the time limit" in report.first_failures[0].status


def test_on_dask_a_cancelled_run_leaves_no_solver_process(genome, local_cluster, tmp_path):
    (tmp_path / "hang").symlink_to(genome / "f0")
    job = sw.Job(lambda _: list_solver_processes() and job.cancel())
    report = sw.run_batch(tmp_path / "hang", tmp_path / "out", scheduler=local_cluster.scheduler_address, job=job)
    assert report.not_run == 1 and not list_solver_processes()


def test_on_dask_a_cancelled_future_is_resubmitted(genome, local_cluster, tmp_path, monkeypatch):
    from distributed import Client

    submit, futures = Client.submit, []

    def submit_and_cancel_first(*args, **kwargs):
        futures.append(submit(*args, **kwargs))
        if len(futures) == 1:
            futures[0].cancel()
        return futures[-1]

    monkeypatch.setattr(Client, "submit", submit_and_cancel_first)
    report = sw.run_batch(genome / "f1", tmp_path / "out", scheduler=local_cluster.scheduler_address)
    assert (report.solved, len(futures)) == (1, 2)


@pytest.fixture
def cluster(tmp_path):
    """The address of a scheduler, its process, and those of two workers. All listen only on loopback."""
    pytest.importorskip("distributed", reason="the cluster extra is not installed")
    processes, file = [], tmp_path / "scheduler.json"
    loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path), "DASK_LOGGING__DISTRIBUTED": "info"}

    def start_process(role, *arguments):
        with (tmp_path / f"{len(processes)}.log").open("w") as log:
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *loopback, "--scheduler-file", str(file)]
            processes.append(psutil.Popen([*command, *arguments], cwd=tmp_path, env=environment, stderr=log))

    try:
        start_process("scheduler", "--port", "0")
        for _ in range(2):
            start_process("worker", "--nthreads", "1", "--no-nanny")
        wait_until(lambda: all("Registered to" in (tmp_path / f"{worker}.log").read_text() for worker in (1, 2)))
        assert {connection.laddr.ip for process in processes for connection in process.net_connections()} == {
            "127.0.0.1"
        }
        yield json.loads(file.read_text())["address"], *processes
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()


def make_killing_job(process):
    """Return a job that kills `process` once a quarter of the families are done."""

    def on_progress(progress):
        if 0.25 < (progress.fraction_complete or 0) < 1 and process.poll() is None:
            process.kill()

    return sw.Job(on_progress)


def test_dask_results_survive_worker_and_scheduler_loss(genome, expected_outputs, cluster, tmp_path):
    address, scheduler, worker, _ = cluster
    sw.run_batch(genome, tmp_path / "complete", scheduler=address)
    assert read_outputs(tmp_path / "complete") == expected_outputs

    sw.run_batch(genome, tmp_path / "worker killed", scheduler=address, job=make_killing_job(worker))
    assert worker.wait(10) == -9
    assert read_outputs(tmp_path / "worker killed") == expected_outputs

    import dask

    expected_error = pytest.raises(sw.SplicewoodError, match="the scheduler was lost")
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}), expected_error:
        sw.run_batch(genome, tmp_path / "lost", scheduler=address, job=make_killing_job(scheduler))
    assert sw.run_batch(genome, tmp_path / "lost", jobs=1).reused > FAMILY_COUNT // 4
    assert read_outputs(tmp_path / "lost") == expected_outputs


def test_einval_from_a_closed_pipe_is_a_lost_worker(monkeypatch):
    """Windows reports a write to the pipe of an exited process as EINVAL, not EPIPE."""
    error = OSError(errno.EINVAL, "Invalid argument")
    process = MagicMock(**{"stdin.write.side_effect": error, "__exit__.side_effect": error, "wait.return_value": 1})
    popen = MagicMock(return_value=process)
    monkeypatch.setattr(local.subprocess, "Popen", popen)
    monkeypatch.setattr(local, "_CREATION_FLAGS", 0x200)
    with pytest.raises(WorkerLost, match="exit status 1"):
        local.WorkerProcess().run_task(BatchConfig(sw.Settings(time_limit=1), sw.ReadOptions()), [])
    assert popen.call_args.kwargs["creationflags"] == 0x200
