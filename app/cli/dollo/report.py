"""The text report of a Dollo result."""

from collections.abc import Iterator, Sequence

from splicewood.app.cli.terminal import format_paragraphs
from splicewood.dollo import schema, tables
from splicewood.dollo.descriptions import (
    describe_ancestor_rates,
    describe_check,
    describe_model,
    describe_rates,
    describe_run,
    describe_tests,
    describe_time_unit,
    describe_units,
)
from splicewood.text import escape_control_characters, format_count, format_items

_MAX_ROWS = 60
_CHECK_ROWS = 4


def format_report(document: schema.ResultDocument, written_paths: Sequence[str]) -> str:
    """Format the inputs, results and warnings of `document`, and the list of `written_paths`."""
    header = [("Data", format_count(document["characters"], "character")), ("Model", describe_model(document))]
    header += [("Input", note) for note in document["inputs"]["notes"]]
    if document["format"] == "splicewood.dollo.loglik":
        birth_rate = document["birth_rate"]
        header.append(
            ("Rates", describe_rates(document["process"]) + ("" if birth_rate is None else f", lambda {birth_rate:g}"))
        )
        integration_note = ", with the birth rate integrated out" if birth_rate is None else ""
        header.append(("Result", f"log-likelihood {document['log_likelihood']:.10f}{integration_note}"))
    elif schema.has_estimates(document):
        header.append(("Result", describe_run(document)))
    elif document["format"] == "splicewood.dollo.ancestors":
        header.append(("Rates", describe_ancestor_rates(document)))
    elif document["format"] == "splicewood.dollo.simulate":
        header.append(("Rates", describe_rates(document["process"])))
    if document["format"] != "splicewood.dollo.compare":
        header.append(("Units", describe_units(document)))
    footer = [("Tests", tests)] if (tests := describe_tests(document)) else []
    footer += [("Check", describe_check(document["check"]))] if "check" in document else []
    footer += [("Caution", note) for note in tables.collect_notes(document)]
    footer += [("Written", format_items(written_paths))] if written_paths else []
    return "\n\n".join(filter(None, [format_paragraphs(header), *_format_tables(document), format_paragraphs(footer)]))


def _format_tables(document: schema.ResultDocument) -> Iterator[str]:
    if schema.has_estimates(document):
        yield _align_table(tables.format_estimate_table(document), (0, -1))
        if document["groups"]:
            yield "By group, with 95% intervals:\n" + _align_table(tables.format_group_table(document), ())
        if any(
            not parameter["identified"]
            for _, analysis in tables.list_analyses(document)
            for parameter in analysis["parameters"].values()
        ):
            yield "* not identified by the data"
    elif document["format"] == "splicewood.dollo.compare":
        yield _align_table(tables.format_comparison_table(document), (1, 4))
        yield "The harmonic mean is the paper's estimator. It is unstable, and is shown only for comparison."
        if (heights := tables.format_height_table(document)).rows:
            title = (
                "Branch lengths"
                if schema.has_branch_rates(document)
                else f"Heights, where 1 is one {describe_time_unit(document)}"
            )
            yield f"{title}:\n{_align_table(heights, (0, 1))}"
    elif document["format"] == "splicewood.dollo.ancestors":
        yield "Expected numbers of characters, with 95% intervals; the root's gains are all earlier births:"
        yield _align_table(tables.format_branch_table(document), (0,))
    if "check" in document:
        header, rows = tables.format_check_table(document["check"])
        table = tables.TableData(header, list(rows)[:_CHECK_ROWS])
        yield f"Predictive check, the counts that fit worst:\n{_align_table(table, (0,))}"


def _align_table(table: tables.TableData, text_columns: Sequence[int]) -> str:
    """Format `table` with `text_columns` left-aligned and the others right-aligned. If it is empty, left-align all."""
    rows = [[escape_control_characters(str(cell)) for cell in row] for row in (table.header, *table.rows)]
    visible_rows, left_aligned_columns = rows[: _MAX_ROWS + 1], {column % len(rows[0]) for column in text_columns}
    widths = [max(map(len, column)) for column in zip(*visible_rows, strict=True)]
    lines = [
        "  ".join(
            cell.ljust(width) if column in left_aligned_columns or not left_aligned_columns else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in visible_rows
    ]
    if len(rows) > len(visible_rows):
        lines.append(f"and {format_count(len(rows) - len(visible_rows), 'more row')}; --table FILE has them all")
    return "\n".join(lines)
