"""Rendering of pages to QImage, PNG, SVG and PDF."""

import math
from collections.abc import Iterable, Iterator

from PySide6.QtCore import QBuffer, QIODevice, QMarginsF, QRectF, QSize, QSizeF
from PySide6.QtGui import QImage, QPageSize, QPainter, QPdfWriter
from PySide6.QtSvg import QSvgGenerator

from splicewood.app.figure.painting import paint_marks
from splicewood.errors import InputError, StoppedError
from splicewood.jobs import Job
from splicewood.layout.marks import ExportablePage, Mark
from splicewood.version import __version__

UNITS_PER_INCH, MM_PER_INCH, DEFAULT_DPI = 96, 25.4, 300
MAX_PNG_PIXELS, MAX_PNG_SIDE = 200_000_000, 32_000  # Qt's painter stops at 32,767
_MAX_DEFAULT_PIXELS = 40_000_000  # larger images take seconds to write, and some viewers reject them
_PNG_QUALITY = 60  # zlib level 3: an eighth larger than the default, and a third faster
MAX_PDF_MM = 5080  # 200 inches, the maximum page size of PDF readers


def compute_size_mm(page: ExportablePage, width_mm: float | None) -> tuple[float, float]:
    """Return the width and height of `page` in mm, scaled to `width_mm` if that is given."""
    width = width_mm or page.box.width / UNITS_PER_INCH * MM_PER_INCH
    return width, width * page.box.height / page.box.width


def compute_size_pixels(page: ExportablePage, width_mm: float | None, dpi: float) -> tuple[int, int]:
    """Return the width and height of `page` in pixels at `dpi`."""
    width, height = (max(1, round(side / MM_PER_INCH * dpi)) for side in compute_size_mm(page, width_mm))
    return width, height


def compute_max_dpi(page: ExportablePage, width_mm: float | None, max_pixels: int = MAX_PNG_PIXELS) -> int:
    """Return the highest resolution at which the image is within `max_pixels` and `MAX_PNG_SIDE`."""
    width, height = (side / MM_PER_INCH for side in compute_size_mm(page, width_mm))
    return int(min(MAX_PNG_SIDE / max(width, height), (max_pixels / (width * height)) ** 0.5))


def choose_default_dpi(page: ExportablePage, width_mm: float | None) -> int:
    """Return `DEFAULT_DPI`, reduced for a very large `page` to no less than 48."""
    return max(min(DEFAULT_DPI, compute_max_dpi(page, width_mm, _MAX_DEFAULT_PIXELS)), UNITS_PER_INCH // 2)


def validate_image_size(page: ExportablePage, width_mm: float | None, dpi: float) -> tuple[int, int]:
    """Return the size of `page` in pixels at `dpi`. Raise `InputError` if it exceeds the PNG limits."""
    width, height = compute_size_pixels(page, width_mm, dpi)
    if dpi > compute_max_dpi(page, width_mm):
        raise InputError(
            f"the image would be {width:,} by {height:,} pixels; the limits are {MAX_PNG_SIDE:,} a side and "
            f"{MAX_PNG_PIXELS:,} in all. Choose SVG or PDF, or a lower resolution"
        )
    return width, height


def render_image(page: ExportablePage, width_mm: float | None, dpi: float, job: Job | None = None) -> QImage:
    """Render `page` to an image at `dpi`."""
    image = _rasterise_page(page, *validate_image_size(page, width_mm, dpi), job)
    image.setDotsPerMeterX(round(dpi / MM_PER_INCH * 1000))
    image.setDotsPerMeterY(image.dotsPerMeterX())
    return image


def render_thumbnail(page: ExportablePage, scale: float, device_pixel_ratio: float) -> QImage:
    """Render `page` at the level of detail visible at `scale`."""
    width, height = (max(1, round(side * scale * device_pixel_ratio)) for side in (page.box.width, page.box.height))
    image = _rasterise_page(page, width, height, None, 2 * scale * device_pixel_ratio)
    image.setDevicePixelRatio(device_pixel_ratio)
    return image


def _rasterise_page(
    page: ExportablePage, width: int, height: int, job: Job | None, detail_scale: float = math.inf
) -> QImage:
    # An alpha channel disables subpixel antialiasing, which is specific to one screen.
    image = QImage(width, height, QImage.Format.Format_ARGB32_Premultiplied)
    if image.isNull():
        raise InputError(f"there is not enough memory for an image of {width:,} by {height:,} pixels")
    image.fill(page.background)
    with QPainter(image) as painter:
        _paint_page(painter, page, width / page.box.width, job, detail_scale)
    return image


def render_png(page: ExportablePage, width_mm: float | None, dpi: float, job: Job | None = None) -> bytes:
    """Return `page` as PNG data, with `dpi` in its metadata."""
    image, buffer = render_image(page, width_mm, dpi, job), _open_buffer()
    image.convertTo(QImage.Format.Format_RGB32)  # some journals reject an alpha channel
    image.save(buffer, "PNG", _PNG_QUALITY)  # type: ignore[call-overload]
    return _read_buffer(buffer)


def render_svg(page: ExportablePage, width_mm: float | None, job: Job | None = None) -> bytes:
    """Return `page` as SVG data, with labels as text elements."""
    svg, buffer = QSvgGenerator(), _open_buffer()
    svg.setOutputDevice(buffer)
    svg.setTitle(page.title)
    svg.setDescription(f"{page.description} Drawn by splicewood {__version__}.")
    svg.setResolution(UNITS_PER_INCH)
    svg.setSize(QSize(*compute_size_pixels(page, width_mm, UNITS_PER_INCH)))
    svg.setViewBox(QRectF(0, 0, page.box.width, page.box.height))
    with QPainter(svg) as painter:
        _paint_page(painter, page, 1, job)
    return _read_buffer(buffer)


def render_pdf(pages: Iterable[ExportablePage], width_mm: float | None, job: Job | None = None) -> bytes:
    """Return `pages` as PDF data with selectable text. A page larger than `MAX_PDF_MM` is scaled down."""
    buffer = _open_buffer()
    pdf, painter = QPdfWriter(buffer), QPainter()
    pdf.setCreator(f"splicewood {__version__}")
    pdf.setResolution(UNITS_PER_INCH)
    pdf.setPageMargins(QMarginsF())
    try:
        for page in pages:
            width, height = compute_size_mm(page, width_mm)
            scale_factor = min(1, MAX_PDF_MM / max(width, height))
            size = QSizeF(width * scale_factor, height * scale_factor)
            pdf.setPageSize(QPageSize(size, QPageSize.Unit.Millimeter, "", QPageSize.SizeMatchPolicy.ExactMatch))
            if painter.isActive():
                pdf.newPage()
            else:
                pdf.setTitle(page.title)
                painter.begin(pdf)
            _paint_page(painter, page, size.width() / MM_PER_INCH * UNITS_PER_INCH / page.box.width, job)
    finally:
        if painter.isActive():
            painter.end()
    return _read_buffer(buffer)


def _paint_page(
    painter: QPainter, page: ExportablePage, scale: float, job: Job | None, detail_scale: float = math.inf
) -> None:
    def iterate_marks() -> Iterator[Mark]:
        for mark in page.generate_marks(detail_scale):
            if job and job.stop_reason:
                raise StoppedError("the export was cancelled")
            yield mark

    painter.resetTransform()
    painter.scale(scale, scale)
    painter.translate(-page.box.left, -page.box.top)
    paint_marks(painter, iterate_marks())


def _open_buffer() -> QBuffer:
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    return buffer


def _read_buffer(buffer: QBuffer) -> bytes:
    return bytes(buffer.data().data())
