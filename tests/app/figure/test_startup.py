"""Tests of QApplication creation."""

import os
import subprocess
import sys
from unittest.mock import Mock

import pytest

from splicewood.app.figure import startup


@pytest.mark.parametrize(
    ("operating_system", "platform", "expected_arguments"),
    [
        ("linux", "offscreen", ["-platform", "offscreen"]),
        ("darwin", "offscreen", ["-platform", "offscreen"]),
        ("win32", "offscreen", ["-platform", "windows"]),
        ("win32", None, []),
        ("darwin", None, []),
    ],
)
def test_platform_plugin_depends_on_operating_system(monkeypatch, operating_system, platform, expected_arguments):
    class FakeApplication:
        instance = Mock(return_value=None)

        def __init__(self, arguments):
            self.arguments = arguments

    monkeypatch.setattr(startup, "sys", Mock(platform=operating_system))
    monkeypatch.setattr(startup, "QApplication", FakeApplication)
    monkeypatch.setattr(startup, "QFontDatabase", Mock())
    assert startup.ensure_application(platform).arguments == ["splicewood", *expected_arguments]


def test_qt_import_failure_is_reported_with_its_cause(tmp_path):
    (tmp_path / "PySide6.py").write_text("raise ImportError('libEGL.so.1 is missing')")
    program = "import sys; from splicewood.app.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "infer", "--example", "MAG", "--figure", tmp_path / "a.svg"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    process = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert "Qt cannot be loaded: libEGL.so.1 is missing" in process.stderr
    assert process.returncode and "Traceback" not in process.stderr
