"""Dollo results as tables: `build_*` at full precision for files, `format_*` rounded for display, and Tracer logs."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Final, NamedTuple

import numpy as np

from splicewood.dollo import schema
from splicewood.dollo.ancestry import Ancestors
from splicewood.dollo.chains import Trace
from splicewood.dollo.matrix import Matrix
from splicewood.io import output_kinds
from splicewood.io.atomic import StrPath, check_output, write_text
from splicewood.io.table_files import Cell
from splicewood.mcmc.diagnostics import compute_quantiles
from splicewood.version import __version__

ALL_CHARACTERS = "all characters"
_COUNT_NAMES: Final = "gains", "losses", "live"


class TableData(NamedTuple):
    """The header and the rows of a table."""

    header: Sequence[str]
    rows: Iterable[Sequence[Cell]]


def format_number(value: float | str | None) -> str:
    """Format `value` to four significant digits, or to two in scientific notation if it is outside [1e-4, 1e9)."""
    if value is None or isinstance(value, str):
        return value or ""
    if not value or not 1e-4 <= abs(value) < 1e9:
        return f"{value:.2g}"
    return f"{value:,.{max(0, 3 - math.floor(math.log10(abs(value))))}f}"


def list_analyses(document: schema.EstimateDocument) -> list[tuple[str, schema.AnalysisRecord]]:
    """Return (name, analysis) pairs: the analysis of all characters, then that of each group."""
    return [(ALL_CHARACTERS, document), *((group["name"], group) for group in document["groups"])]


def collect_notes(document: schema.ResultDocument) -> list[str]:
    """Return all notes of `document`. Those of a group or a tree are prefixed with its name."""
    records: Sequence[schema.GroupRecord | schema.MarginalRecord] = ()
    if schema.has_estimates(document):
        records = document["groups"]
    elif document["format"] == "splicewood.dollo.compare":
        records = document["trees"]
    prefixed_notes = (f"{record['name']}: {note}" for record in records for note in record["notes"])
    return [*document["inputs"]["doubts"], *document["notes"], *prefixed_notes]


def build_estimate_table(document: schema.EstimateDocument) -> TableData:
    """Return a table with one row per group and parameter."""
    fields = ["median", "low", "high", "ess", "r_hat"] if schema.is_posterior(document) else ["estimate", "low", "high"]
    rows: list[list[Cell]] = [
        [
            group,
            name,
            schema.get_point_estimate(parameter),
            parameter["low"],
            parameter["high"],
            *((parameter["ess"], parameter["r_hat"]) if "ess" in parameter else ()),
            parameter["identified"],
            parameter["meaning"],
        ]
        for group, analysis in list_analyses(document)
        for name, parameter in analysis["parameters"].items()
    ]
    return TableData(["group", "parameter", *fields, "identified", "meaning"], rows)


def format_estimate_table(analysis: schema.AnalysisRecord) -> TableData:
    """Return the display table of one `analysis`. An asterisk marks an unidentified parameter."""
    is_sampled, rows = schema.is_posterior(analysis), []
    for name, parameter in analysis["parameters"].items():
        diagnostics = [f"{parameter['ess']:,.0f}", f"{float(parameter['r_hat']):.3f}"] if "ess" in parameter else []
        values = map(format_number, (schema.get_point_estimate(parameter), parameter["low"], parameter["high"]))
        rows.append([name + " *" * (not parameter["identified"]), *values, *diagnostics, parameter["meaning"]])
    header = ["Median", "2.5%", "97.5%", "ESS", "R-hat"] if is_sampled else ["Estimate", "95% from", "to"]
    return TableData(["Parameter", *header, "Meaning"], rows)


def format_trace_table(trace: Trace) -> TableData:
    """Return the display table of a running `trace`, thinned to at most 1,000 draws per chain."""
    thinned_draws = trace.draws[:, :, :: 1 + trace.draws.shape[2] // 1000]
    rows = [
        [quantity.name, *map(format_number, compute_quantiles(draws, 0.5, 0.025, 0.975)), quantity.description]
        for quantity, draws in zip(trace.quantities, thinned_draws, strict=True)
    ]
    return TableData(["Parameter", "Median so far", "2.5%", "97.5%", "Meaning"], rows)


def format_group_table(document: schema.EstimateDocument) -> TableData:
    """Return the display table with one column per group, as in Alekseyenko, Lee & Suchard (2008)."""
    groups = document["groups"]
    rows = [["characters", *(f"{group['characters']:,}" for group in groups)]]
    rows += [
        [name, *(_format_interval(group["parameters"][name]) for group in groups)] for name in document["parameters"]
    ]
    return TableData(["Parameter", *(group["name"] for group in groups)], rows)


def _format_interval(parameter: schema.EstimateRecord | schema.SummaryRecord) -> str:
    estimate, low, high = map(
        format_number, (schema.get_point_estimate(parameter), parameter["low"], parameter["high"])
    )
    return f"{estimate} ({low} to {high})" + " *" * (not parameter["identified"])


def build_comparison_table(document: schema.CompareDocument) -> TableData:
    """Return a table with one row per tree, in input order."""
    fields: Final = (
        "name",
        "rank",
        "log_marginal",
        "standard_error",
        "log10_bayes_factor",
        "log10_error",
        "evidence",
        "probability",
        "harmonic_mean",
        "converged",
    )
    trees = document["trees"]
    names = list(dict.fromkeys(name for tree in trees for name in _get_heights(tree)))
    rows: list[list[Cell]] = [[tree[field] for field in fields] for tree in trees]
    for row, heights in zip(rows, map(_get_heights, trees), strict=True):
        for height in map(heights.get, names):
            row += (height["median"], height["low"], height["high"]) if height else (None, None, None)
    return TableData([*fields, *(name + suffix for name in names for suffix in ("", "_low", "_high"))], rows)


def _get_heights(tree: schema.MarginalRecord) -> dict[str, schema.Quantiles]:
    """Return the node heights of `tree` on a clock, or its branch lengths if they are free."""
    return {name: value for name, value in tree["parameters"].items() if name.startswith(("height(", "loss("))}


def format_height_table(document: schema.CompareDocument) -> TableData:
    """Return the display table of each tree's node heights or free branch lengths. It has no rows for fixed lengths."""
    rows = [
        [tree["name"], name.partition("(")[2][:-1], *map(format_number, (value["median"], value["low"], value["high"]))]
        for tree in sort_trees_by_rank(document)
        for name, value in reversed(_get_heights(tree).items())
    ]
    headings = ("Branch to", "Losses per character") if schema.has_branch_rates(document) else ("Node", "Height")
    return TableData(["Tree", *headings, "2.5%", "97.5%"], rows)


def build_cumulative_table(document: schema.CompareDocument) -> TableData:
    """Return a table of each tree's estimates from the first draws of each chain."""
    rows: list[list[Cell]] = [
        [tree["name"], estimate["draws"], estimate["log_marginal"], estimate["harmonic_mean"]]
        for tree in document["trees"]
        for estimate in tree.get("cumulative", [])
    ]
    return TableData(["name", "draws", "log_marginal", "harmonic_mean"], rows)


def list_predicted_counts(check: schema.CheckRecord) -> list[tuple[str, schema.PredictedCountRecord]]:
    """Return the counts of `check` with their labels: first the taxa, then the patterns."""
    taxa = [count["taxa"][0] for count in check["taxa"]]
    labelled = list(zip(taxa, check["taxa"], strict=True))
    for count in check["patterns"]:
        others = [taxon for taxon in taxa if taxon not in count["taxa"]]
        if len(others) < len(count["taxa"]):
            labelled.append((f"all but {', '.join(others)}" if others else "all taxa", count))
        else:
            labelled.append((f"only {', '.join(count['taxa'])}", count))
    return labelled


def build_check_table(check: schema.CheckRecord) -> TableData:
    """Return a table of the observed and the predicted counts."""
    fields: Final = "observed", "expected", "low", "high", "deviation"
    rows = [[label, *(count[field] for field in fields)] for label, count in list_predicted_counts(check)]
    return TableData(["live_in", *fields], rows)


def format_check_table(check: schema.CheckRecord) -> TableData:
    """Return the display table of the observed and the predicted counts, the greatest deviation first."""
    rows = [
        [
            label if len(label) < 50 else label[:48] + "\u2026",
            f"{count['observed']:,}",
            f"{count['expected']:,.0f} ({count['low']:,.0f} to {count['high']:,.0f})",
            f"{count['deviation']:+.1f}",
        ]
        for label, count in sorted(list_predicted_counts(check), key=lambda entry: -abs(entry[1]["deviation"]))
    ]
    return TableData(["Live in", "Observed", "Predicted (95%)", "Deviation (SD)"], rows)


def sort_trees_by_rank(document: schema.CompareDocument) -> list[schema.MarginalRecord]:
    """Return the trees of `document` by rank, the best first."""
    return sorted(document["trees"], key=lambda tree: tree["rank"] or 0)


def format_comparison_table(document: schema.CompareDocument) -> TableData:
    """Return the display table of the trees, by rank."""
    rows = [
        [
            str(tree["rank"] or ""),
            tree["name"],
            f"{tree['log_marginal']:,.2f} \u00b1 {tree['standard_error']:.3f}",
            f"{tree['log10_bayes_factor']:,.2f} \u00b1 {tree['log10_error']:.3f}" if tree["evidence"] else "",
            tree["evidence"],
            f"{tree['harmonic_mean']:,.2f}",
        ]
        for tree in sort_trees_by_rank(document)
    ]
    return TableData(["Rank", "Tree", "Log marginal", "log10 BF against", "Evidence", "Harmonic mean"], rows)


def build_branch_table(document: schema.AncestorsDocument) -> TableData:
    """Return a table of the expected event counts on the branch above each node, the root first."""
    nodes = document["nodes"]
    rows: list[list[Cell]] = [
        [
            node["name"],
            None if node["parent"] is None else nodes[node["parent"]]["name"],
            node["length"],
            node["gains"],
            node["losses"],
            sum(map(sum, node["changes"])),
            sum(node["live"]),
            *(
                bound
                for name in _COUNT_NAMES
                for bound in (node["intervals"][name] if "intervals" in node else (None, None))
            ),
        ]
        for node in reversed(nodes)
    ]
    return TableData(
        [
            "node",
            "parent",
            "length",
            "gains",
            "losses",
            "changes",
            "live",
            *(f"{name}_{end}" for name in _COUNT_NAMES for end in ("low", "high")),
        ],
        rows,
    )


def format_branch_table(document: schema.AncestorsDocument) -> TableData:
    """Return the display table of the expected event counts per branch."""
    rows = []
    for node in reversed(document["nodes"]):
        counts, cells = (node["gains"], node["losses"], sum(node["live"])), []
        intervals = [node["intervals"][name] if "intervals" in node else [0, 0] for name in _COUNT_NAMES]
        for count, (low, high) in zip(counts, intervals, strict=True):
            cells.append(f"{count:,.1f}" + f" ({low:,.0f} to {high:,.0f})" * (low < high))
        changes = [f"{sum(map(sum, node['changes'])):,.1f}"] * (len(node["live"]) > 1)
        rows.append([node["name"] + " (root)" * (node["parent"] is None), *cells[:2], *changes, cells[2]])
    return TableData(["Branch to", "Gains", "Losses", *["Changes"] * len(changes), "Live there"], rows)


def build_character_table(ancestors: Ancestors) -> TableData:
    """Return a table with one row per character and node."""
    characters, matrix, node_names = ancestors.characters, ancestors.data.matrix, ancestors.data.tree.names
    assert characters is not None

    def generate_rows() -> Iterator[Sequence[Cell]]:
        for row in range(len(matrix.counts)):
            name = matrix.get_row_name(row)
            columns = (
                characters.history[row].tolist(),
                characters.born[row].round(6).tolist(),
                characters.states[row].round(6).tolist(),
            )
            for node, state, birth_probability, probabilities in zip(node_names, *columns, strict=True):
                yield name, node, state, birth_probability, *probabilities

    state_headings = [f"p_{state}" for state in range(1, characters.states.shape[2])]
    return TableData(["character", "node", "history", "p_born_above", "p_absent", *state_headings], generate_rows())


def build_matrix_table(matrix: Matrix) -> TableData:
    """Return `matrix` as a table with one row per character, in a layout that `read_dataset` accepts."""
    symbols: list[Cell] = [int(symbol) if symbol.isdigit() else symbol for symbol in matrix.symbols]
    label_columns: dict[str, Sequence[Cell]] = {"id": matrix.ids, "group": matrix.groups}
    label_columns["count"] = matrix.counts.tolist() if (matrix.counts > 1).any() else ()
    label_columns = {name: column for name, column in label_columns.items() if column}
    rows = (
        [*(column[row] for column in label_columns.values()), *map(symbols.__getitem__, cells.tolist())]
        for row, cells in enumerate(matrix.cells)
    )
    return TableData([*label_columns, *matrix.taxa], rows)


def build_log_paths(path: StrPath, groups: Sequence[str], chain_count: int) -> dict[str | None, list[str]]:
    """Return the log paths by group: `run.log` expands to run.1.log, run.2.log, ... and run.group1-NAME.1.log, ..."""
    stem = str(Path(path)).removesuffix(".log")
    stems: dict[str | None, str] = {None: stem}
    for number, name in enumerate(groups, 1):
        stems[name] = f"{stem}.group{number}-{re.sub(r'[^A-Za-z0-9_-]+', '_', name)[:40]}"
    return {
        group: [f"{group_stem}.{chain}.log" for chain in range(1, chain_count + 1)]
        for group, group_stem in stems.items()
    }


def write_logs(traces: Mapping[str | None, Trace], path: StrPath, inputs: Iterable[StrPath] = ()) -> list[str]:
    """Write MCMC draws as Tracer logs, one file per chain and group.

    Parameters
    ----------
    traces : mapping of str or None to Trace
        The `traces` of a posterior. The key None is the analysis of all characters.
    path : str or path
        The common stem: "run" and "run.log" both give run.1.log, run.2.log and so on.
    inputs : iterable of str or path, optional
        Files that must not be overwritten.

    Returns
    -------
    list of str
        The paths that were written.

    Examples
    --------
    >>> from splicewood import dollo
    >>> from splicewood.dollo.reading import example_files
    >>> matrix, trees = example_files()
    >>> posterior = dollo.sample(dollo.read_dataset(trees[0], matrix), sampling=dollo.Sampling(chains=2, max_draws=20))
    >>> dollo.write_logs(posterior.traces, "run")[:2]
    ['run.1.log', 'run.2.log']
    """
    inputs, chain_count = list(inputs), len(traces[None].log_prior)
    paths = build_log_paths(path, [group for group in traces if group is not None], chain_count)
    for group_paths in paths.values():
        for log_path in group_paths:
            check_output(log_path, inputs, output_kinds.TRACE_LOG)
    for group, trace in traces.items():
        for chain, log_path in enumerate(paths[group]):
            write_text(log_path, _generate_log_lines(trace, chain), inputs)
    return [log_path for group_paths in paths.values() for log_path in group_paths]


def _generate_log_lines(trace: Trace, chain: int) -> Iterator[str]:
    names = (re.sub(r"\s", "_", quantity.name) for quantity in trace.quantities)
    yield f"# splicewood {__version__}: chain {chain + 1}, after warm-up, so no burn-in is needed\n"
    yield "\t".join(["state", "posterior", "likelihood", "prior", *names]) + "\n"
    likelihood, prior = trace.log_likelihood[chain], trace.log_prior[chain]
    line_format = "%d" + "\t%.12g" * (3 + len(trace.quantities)) + "\n"
    for state, values in enumerate(np.vstack([likelihood + prior, likelihood, prior, trace.draws[:, chain]]).T):
        yield line_format % (state, *values.tolist())
