"""Creation of the QApplication, with clear errors for missing libraries, fonts or display."""

import os
import sys

lazy from PySide6.QtCore import QtMsgType, qInstallMessageHandler
lazy from PySide6.QtGui import QFontDatabase
lazy from PySide6.QtWidgets import QApplication

from splicewood.errors import SplicewoodError

_DRAWING_PACKAGES = "libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libxkbcommon0 fonts-liberation"
_WINDOW_PACKAGES = (
    "libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-image0 libxcb-render-util0 libxcb-shape0 libxkbcommon-x11-0"
)
_DISPLAY_VARIABLES = "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"


def ensure_application(platform: str | None = None) -> QApplication:
    """Return the running QApplication, or create one with the Qt platform plugin `platform`."""
    try:
        instance = QApplication.instance()
    except ImportError as error:
        packages = f"{_DRAWING_PACKAGES} {_WINDOW_PACKAGES}"
        raise _make_dependency_error(f"Qt cannot be loaded: {error}", packages) from error
    if isinstance(instance, QApplication):
        return instance
    if not platform and sys.platform == "linux" and not any(map(os.environ.get, _DISPLAY_VARIABLES)):
        raise SplicewoodError("there is no display for the window. `splicewood infer ... --figure FILE` needs none")
    previous_handler = qInstallMessageHandler(_handle_startup_message)
    instance = QApplication(["splicewood", *_build_platform_arguments(platform, sys.platform)])
    qInstallMessageHandler(previous_handler)
    if not QFontDatabase.families():
        raise _make_dependency_error("no font is installed, so no text can be drawn", _DRAWING_PACKAGES)
    return instance


def _build_platform_arguments(platform: str | None, operating_system: str) -> list[str]:
    """Return the Qt arguments that select the plugin `platform` on `operating_system`, a value of `sys.platform`."""
    # On Windows, the offscreen plugin uses QFreeTypeFontDatabase, which reads only Qt's own font directory, and
    # Qt ships no fonts (qoffscreenintegration.cpp). The native plugin has the system fonts, and exports show no window.
    if platform == "offscreen" and operating_system == "win32":
        platform = "windows"
    return ["-platform", platform] if platform else []


def _make_dependency_error(message: str, packages: str) -> SplicewoodError:
    """Return an error with `message` and, on Linux, the command that installs `packages`."""
    advice = f"\nOn Debian or Ubuntu: sudo apt-get install {packages}" if sys.platform == "linux" else ""
    return SplicewoodError(message + advice)


def _handle_startup_message(message_type: QtMsgType, context: object, message: str) -> None:
    """Print `message`, or exit with status 2 if it is fatal: Qt would abort, and exceptions cannot propagate."""
    if message_type == QtMsgType.QtFatalMsg:
        reason = "Qt cannot open the display: it is not reachable, or a library is missing"
        print(f"splicewood: {_make_dependency_error(reason, _WINDOW_PACKAGES)}", file=sys.stderr, flush=True)
        os._exit(2)
    print(message, file=sys.stderr)
