"""Tests of figure export, with real font metrics."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from drawn_families import MARKUP_NAME, make_markup_family, make_random_family
from page_checks import find_page_faults
from PySide6.QtGui import QImage
from shared_data import SHARED_DATA_DIRECTORY, requires_shared_data

from splicewood import InputError, Job, Settings, example_family, infer, read_family
from splicewood.app.figure.export import export_figure, write_figure
from splicewood.app.figure.fonts import measure_text
from splicewood.errors import StoppedError
from splicewood.layout.cache import LayoutCache
from splicewood.layout.drawing import Page
from splicewood.layout.figure import Figure
from splicewood.layout.options import FigureOptions
from splicewood.layout.theme import LIGHT

pytestmark = pytest.mark.usefixtures("qapp")


def assert_labels_do_not_overlap(result, collapsed=frozenset()):
    """Assert that every label is within the page and overlaps no other, under each set of options."""
    cache = LayoutCache(result, measure_text)
    base_options = FigureOptions(collapsed=collapsed)
    for options in (
        base_options,
        replace(base_options, branch_lengths=True, fold=True),
        replace(base_options, ancestor_names=True),
    ):
        for solution in 0, len(result.solutions) - 1, None:
            page = Page(Figure(cache, solution, options), LIGHT)
            assert find_page_faults(page) == [], (options, solution)


@pytest.mark.parametrize("seed", range(25))
def test_labels_do_not_overlap_in_random_families(seed):
    family = make_random_family(seed, gene_count=1 + seed % 9)
    collapsed = frozenset(name for gene, name in enumerate(family.tree.names) if seed % 3 == 0 and gene % 4 == seed % 4)
    assert_labels_do_not_overlap(infer(family, Settings(change=1 + seed % 3, max_solutions=20)), collapsed)


@requires_shared_data
@pytest.mark.parametrize("name", ["MAG", "PAX6", "JNK", "MAPK10", "KIF1A", "MAPK8-wide"])
def test_labels_do_not_overlap_in_real_families(name):
    assert_labels_do_not_overlap(
        infer(read_family(SHARED_DATA_DIRECTORY / "families" / name), Settings(max_solutions=20))
    )


def test_svg_labels_are_text_elements(tmp_path):
    export_figure(infer(replace(make_markup_family(), name=MARKUP_NAME)), tmp_path / "a.svg", width_mm=180)
    svg = ElementTree.parse(tmp_path / "a.svg").getroot()
    texts = [text.text.strip() for text in svg.findall(".//{*}text")]
    assert sum(text.startswith(MARKUP_NAME) for text in texts) == 2 and {
        "<i>t (+1)",
        "<x>",
        "<x>=long",
        "duplication",
    } <= set(texts)
    assert svg.find("{*}title").text == MARKUP_NAME
    assert float(svg.get("width").removesuffix("mm")) == pytest.approx(180, abs=0.3)
    assert not svg.findall(".//{*}image")


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_pdf_labels_are_extractable_text(tmp_path):
    export_figure(infer(make_markup_family()), tmp_path / "a.pdf", width_mm=180)
    text = subprocess.run(["pdftotext", tmp_path / "a.pdf", "-"], check=True, capture_output=True).stdout.decode()
    assert MARKUP_NAME in text and "proven optimal" in " ".join(text.split())
    width = re.search(rb"/MediaBox \[0 0 ([\d.]+)", (tmp_path / "a.pdf").read_bytes())[1]
    assert float(width) == pytest.approx(180 / 25.4 * 72, abs=1)


def test_missing_font_is_reported(tmp_path):
    notes = export_figure(infer(example_family()), tmp_path / "a.svg", options=FigureOptions(font="No Such Font"))
    assert notes == ["the font 'No Such Font' is not installed, so another is used"]


def test_png_metadata_contains_dpi(tmp_path):
    export_figure(infer(example_family()), tmp_path / "a.PNG", width_mm=127, dpi=200)
    image = QImage(str(tmp_path / "a.PNG"))
    assert (image.width(), round(image.dotsPerMeterX() * 0.0254)) == (1000, 200)
    assert LIGHT.hues[0] in {image.pixelColor(300, y).name() for y in range(image.height())}


@pytest.mark.parametrize(
    ("name", "arguments", "expected_message"),
    [
        ("a.jpg", {}, "must end in"),
        ("a.svg", {"solution": "all"}, "only a PDF"),
        ("a.svg", {"solution": 1}, "no solution"),
        ("a.png", {"dpi": 100_000}, "limits"),
        ("a.pdf", {"width_mm": 0}, "positive"),
        ("missing/a.pdf", {}, "does not exist"),
    ],
)
def test_invalid_arguments_raise_and_write_no_file(tmp_path, name, arguments, expected_message):
    with pytest.raises(InputError, match=expected_message):
        export_figure(infer(example_family()), tmp_path / name, **arguments)
    assert not list(tmp_path.iterdir())


def test_cancelled_export_preserves_existing_file(tmp_path):
    export_figure(infer(example_family()), path := tmp_path / "a.pdf")
    original_bytes = path.read_bytes()
    (job := Job()).cancel()
    with pytest.raises(StoppedError):
        write_figure(LayoutCache(infer(example_family()), measure_text), path, 0, FigureOptions(), job=job)
    assert path.read_bytes() == original_bytes


def test_cli_export_without_display_equals_api_export(tmp_path):
    environment = {key: value for key, value in os.environ.items() if "DISPLAY" not in key and key != "QT_QPA_PLATFORM"}
    program = "import sys; from splicewood.app.cli import main; sys.exit(main())"
    arguments = ["infer", "--example", "MAG", "--figure", tmp_path / "command.png"]
    subprocess.run([sys.executable, "-c", program, *arguments], env=environment, check=True, capture_output=True)
    export_figure(infer(example_family()), tmp_path / "api.png")
    assert QImage(str(tmp_path / "command.png")) == QImage(str(tmp_path / "api.png"))
