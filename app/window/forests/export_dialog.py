"""The dialog that selects the figure, the format and the size of an export."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from splicewood.app.figure import devices
from splicewood.app.figure.export import SolutionSelector, check_figure_size
from splicewood.app.window.controls import StatusLabel, format_sentence
from splicewood.app.window.preferences import open_preferences
from splicewood.app.window.runner import Runner
from splicewood.errors import InputError, SplicewoodError
from splicewood.jobs import Job
from splicewood.layout.drawing import Page
from splicewood.layout.figure import Figure
from splicewood.layout.fitting import build_page, get_page_width
from splicewood.layout.marks import SMALL_FONT
from splicewood.layout.options import MAX_FONT_POINTS, MIN_FONT_POINTS, WIDTH_PRESETS, FigureOptions
from splicewood.layout.summary import SummaryPage
from splicewood.layout.theme import DARK, LIGHT, Theme

_PREVIEW_SIZE = QSize(420, 440)
_MIN_FONT_POINTS = 5  # the minimum font size that journals commonly require
_WIDTH_PRESETS = {
    "Two columns (180 mm)": WIDTH_PRESETS["two-column"],
    "One column (85 mm)": WIDTH_PRESETS["one-column"],
    "Natural size": None,
}
_KINDS = {"Full, or summary if too large": "auto", "Full figure": "full", "Summary: lineages by species": "summary"}


class ExportOptions(NamedTuple):
    """The arguments of an export."""

    which: SolutionSelector
    suffix: str
    figure_options: FigureOptions
    dpi: int
    theme: Theme


class ExportDialog(QDialog):
    """Shows a preview, laid out in the background, and the font size of the smallest text in the export."""

    def __init__(self, parent: QWidget, figure: Figure):
        super().__init__(parent)
        self.setWindowTitle("Export Figure")
        self._figure = figure
        self.runner = Runner(self)
        self._page: Page | SummaryPage | None = None
        self._page_key: object = None
        self._suggested_dpi = devices.DEFAULT_DPI
        self.which, self.format, self.width_preset = QComboBox(), QComboBox(), QComboBox()
        evidence, solution_count = figure.cache.result.evidence, len(figure.cache.result.solutions)
        if evidence.is_probabilistic:
            if figure.solution:
                self.which.addItem(f"This draw (no. {figure.solution:,})", figure.solution)
            self.which.addItem("The summary forest", 0)
        else:
            self.which.addItem(f"This solution (no. {figure.solution + 1:,})", figure.solution)
            if evidence.has_support:
                self.which.addItem("The consensus", "consensus")
        self.which.addItem(f"All {solution_count:,} forests, as pages", "all")
        self.kind = QComboBox()
        for text, kind in _KINDS.items():
            self.kind.addItem(text, kind)
        self.kind.setCurrentIndex(self.kind.findData(figure.options.kind))
        self.font_points = QDoubleSpinBox(decimals=1, minimum=MIN_FONT_POINTS, maximum=MAX_FONT_POINTS, suffix=" pt")
        self.font_points.setValue(figure.options.font_points)
        self.which.setCurrentIndex(int(figure.consensus))
        self.which.setEnabled(figure.cache.result.evidence.has_alternatives)
        self.format.addItems(["PDF", "SVG", "PNG"])
        self.width_preset.addItems([*_WIDTH_PRESETS, "Other"])
        self.millimetres = QDoubleSpinBox(decimals=1, minimum=45, maximum=devices.MAX_PDF_MM, value=180, suffix=" mm")
        self.dpi = QSpinBox(minimum=20, maximum=2400, singleStep=50, value=devices.DEFAULT_DPI, suffix=" DPI")
        self.dark = QCheckBox("Dark background")
        self.status = StatusLabel()
        self.preview = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self.preview.setFrameShape(QFrame.Shape.StyledPanel)
        self.preview.setFixedSize(_PREVIEW_SIZE + QSize(16, 16))
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.export_button = self.buttons.addButton("Export…", QDialogButtonBox.ButtonRole.AcceptRole)
        self._build_layout()
        self._restore_width()

        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        self.finished.connect(self.runner.shut_down)
        for box in self.which, self.kind, self.format, self.width_preset:
            box.currentIndexChanged.connect(self._update_preview)
        for signal in (
            self.millimetres.valueChanged,
            self.font_points.valueChanged,
            self.dpi.valueChanged,
            self.dark.toggled,
        ):
            signal.connect(self._update_preview)
        self._update_preview()

    def get_options(self) -> ExportOptions:
        """Return the export options that the controls specify."""
        width = _WIDTH_PRESETS.get(self.width_preset.currentText(), self.millimetres.value())
        theme = DARK if self.dark.isChecked() else LIGHT
        figure_options = replace(
            self._figure.options, kind=self.kind.currentData(), width_mm=width, font_points=self.font_points.value()
        )
        suffix = f".{self.format.currentText().lower()}"
        return ExportOptions(self.which.currentData(), suffix, figure_options, self.dpi.value(), theme)

    def accept(self) -> None:
        settings = open_preferences()
        settings.setValue("export/width_preset", self.width_preset.currentText())
        settings.setValue("export/width_mm", self.millimetres.value())
        super().accept()

    def _restore_width(self) -> None:
        settings = open_preferences()
        self.width_preset.setCurrentText(str(settings.value("export/width_preset", "")))
        with suppress(ValueError, OverflowError):
            self.millimetres.setValue(float(str(settings.value("export/width_mm", ""))))
        if width := self._figure.options.width_mm:
            presets = (text for text, preset_width in _WIDTH_PRESETS.items() if preset_width == width)
            self.width_preset.setCurrentText(next(presets, "Other"))
            self.millimetres.setValue(width)

    def _build_layout(self) -> None:
        form = QFormLayout()
        form.addRow("Forest", self.which)
        form.addRow("Figure", self.kind)
        form.addRow("Format", self.format)
        form.addRow("Width", self.width_preset)
        form.addRow("", self.millimetres)
        form.addRow("Smallest text", self.font_points)
        form.addRow("Resolution", self.dpi)
        form.addRow("", self.dark)
        side_layout = QVBoxLayout()
        side_layout.addLayout(form)
        side_layout.addSpacing(8)
        side_layout.addWidget(self.status)
        side_layout.addStretch()
        side_layout.addWidget(self.buttons)
        layout = QHBoxLayout(self)
        layout.setSpacing(16)
        layout.addWidget(self.preview)
        layout.addLayout(side_layout)

    def _update_preview(self) -> None:
        is_multi_page = self.which.currentData() == "all"
        if is_multi_page:
            self.format.setCurrentText("PDF")
        which, suffix, options, _, theme = self.get_options()
        self.format.setEnabled(not is_multi_page)
        self.dpi.setEnabled(suffix == ".png")
        self.millimetres.setEnabled(self.width_preset.currentText() not in _WIDTH_PRESETS)
        self.font_points.setEnabled(get_page_width(options) is not None)
        solution, pixel_ratio = (
            None if which == "consensus" else 0 if which == "all" else which,
            self.devicePixelRatioF(),
        )

        def render_preview(job: Job) -> tuple[Page | SummaryPage, QImage]:
            page = build_page(self._figure.cache, solution, options, theme)
            scale = min(_PREVIEW_SIZE.width() / page.box.width, _PREVIEW_SIZE.height() / page.box.height)
            return page, devices.render_thumbnail(page, scale, pixel_ratio)

        if (key := (solution, options, theme)) != self._page_key:
            self._page_key, self._page = key, None
            self.export_button.setEnabled(True)
            self.status.set_status("Laying out the page…", "muted")
            self.runner.start_job(render_preview, lambda preview: self._show_preview(*preview), self._show_error)
        self._update_status()

    def _show_preview(self, page: Page | SummaryPage, image: QImage) -> None:
        self._page = page
        self.preview.setPixmap(QPixmap.fromImage(image))
        self._update_status()

    def _show_error(self, error: SplicewoodError) -> None:
        self.status.set_status(format_sentence(error), "trouble")
        self.export_button.setEnabled(False)
        if self._page is None:
            self.preview.clear()

    def _update_status(self) -> None:
        if (page := self._page) is None:
            return
        width_mm = get_page_width(self.get_options().figure_options)
        self._suggest_dpi(devices.choose_default_dpi(page, width_mm))
        if not self.millimetres.isEnabled():
            with QSignalBlocker(self.millimetres):
                self.millimetres.setValue(round(devices.compute_size_mm(page, width_mm)[0]))
        try:
            text, is_legible = self._describe_size(page, self.get_options())
        except InputError as error:
            self._show_error(error)
            return
        self.export_button.setEnabled(True)
        self.status.set_status(text, "good" if is_legible else "trouble")

    def _suggest_dpi(self, dpi: int) -> None:
        """Set the resolution to `dpi`, unless the user has changed it."""
        if self.dpi.value() == self._suggested_dpi:
            self._suggested_dpi = dpi
            with QSignalBlocker(self.dpi):
                self.dpi.setValue(dpi)

    def _describe_size(self, page: Page | SummaryPage, options: ExportOptions) -> tuple[str, bool]:
        check_figure_size(page, len(self._figure.cache.result.solutions) if options.which == "all" else 1)
        width_mm = get_page_width(options.figure_options)
        width, height = devices.compute_size_mm(page, width_mm)
        text = f"{width:,.0f} by {height:,.0f} mm"
        if options.suffix == ".png":
            text += ", {:,} by {:,} pixels".format(*devices.validate_image_size(page, width_mm, options.dpi))
        font_points = SMALL_FONT.size * width / page.box.width / devices.MM_PER_INCH * 72
        text += f".\nLabels are {font_points:.1f} pt."
        text += "".join(f"\n{format_sentence(note)}" for note in page.notes)
        if font_points < _MIN_FONT_POINTS:
            text += f" Journals often ask for {_MIN_FONT_POINTS} pt or more."
        return text, font_points >= _MIN_FONT_POINTS
