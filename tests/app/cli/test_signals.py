"""SIGTERM and SIGHUP interrupt a command as SIGINT does."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from splicewood.app.cli import main
from splicewood.forests.tables import write_orthologs

COMMAND = [sys.executable, "-m", "splicewood", "signal", "--example", "MAG", "--shuffles", "99999", "--json", "a.json"]


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_outputs_are_written_after_a_signal_and_a_closed_terminal(tmp_path, signal_number):
    controller, terminal = pty.openpty()
    with subprocess.Popen(
        COMMAND,
        cwd=tmp_path,
        stdout=terminal,
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        os.read(controller, 1)  # the first progress line
        os.close(controller)
        process.send_signal(signal_number)
        assert process.wait(60) == 130
    assert [path.name for path in tmp_path.iterdir()] == ["a.json"]
    assert json.loads((tmp_path / "a.json").read_text())["stopped"] == "cancelled"


@pytest.mark.parametrize(
    ("signal_number", "disposition", "expected_status"),
    [(signal.SIGTERM, signal.SIG_DFL, 130), (signal.SIGHUP, signal.SIG_DFL, 130), (signal.SIGHUP, signal.SIG_IGN, 0)],
)
def test_a_signal_does_not_abort_writing(tmp_path, monkeypatch, signal_number, disposition, expected_status):
    def write_after_signal(*arguments):
        signal.raise_signal(signal_number)
        write_orthologs(*arguments)

    monkeypatch.setattr("splicewood.app.cli.infer.write_orthologs", write_after_signal)
    previous_handler = signal.signal(signal_number, disposition)
    try:
        assert main(["infer", "--example", "MAG", "--orthologs", str(tmp_path / "a.tsv")]) == expected_status
        assert signal.getsignal(signal_number) == disposition
    finally:
        signal.signal(signal_number, previous_handler)
    assert len((tmp_path / "a.tsv").read_text().splitlines()) == 16
