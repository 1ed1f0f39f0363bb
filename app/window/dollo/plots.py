"""The plots of Dollo results. Each function draws on a canvas, for the window and for every export."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from splicewood.app.figure.plot_canvas import Canvas
from splicewood.array_types import Floats
from splicewood.dollo import schema, tables
from splicewood.dollo.descriptions import describe_units
from splicewood.dollo.predictive import MISFIT_DEVIATIONS
from splicewood.dollo.profile import Z_95
from splicewood.errors import InputError
from splicewood.layout.marks import format_display_name
from splicewood.layout.theme import mix_colours
from splicewood.mcmc.diagnostics import compute_quantiles

_MAX_TRACE_POINTS = 600  # per chain
_BIN_COUNT = 160
_MAX_PANELS, _PANELS_PER_ROW = 12, 4
_MAX_LEAVES_WITH_NAMES, _MAX_LEAVES_WITH_COUNTS = 250, 50


def select_plot(document: schema.ResultDocument, name: str | None) -> Callable[[Canvas], None]:
    """Return the function that draws plot `name` of `document`: "check", "cumulative", or by default its main plot."""
    if name == "check":
        if "check" not in document:
            raise InputError("this result has no predictive check to plot: its rates were given, or it stopped early")
        return partial(draw_check, document=document)
    if document["format"] == "splicewood.dollo.compare":
        return partial(draw_cumulative if name == "cumulative" else draw_ranking, document=document)
    if document["format"] == "splicewood.dollo.ancestors":
        return partial(draw_events, document=document)
    assert schema.has_estimates(document)
    return partial(draw_estimates, document=document)


def draw_trace(canvas: Canvas, draws: Floats, name: str, meaning: str, units: str) -> None:
    """Draw the trace and the density of each chain in `draws`, with the median and the central 95% interval."""
    theme, (low, median, high) = canvas.theme, compute_quantiles(draws, 0.025, 0.5, 0.975)
    trace_panel = canvas.get_panel(0, 0, f"{name}: {meaning}", "draw", stretch=3)
    density_panel = canvas.get_panel(0, 1, f"median {tables.format_number(median)}", name, stretch=2)
    density_panel.hideAxis("left")
    step = -(-draws.shape[1] // _MAX_TRACE_POINTS)
    grid, densities = _estimate_density(draws, draws)
    in_interval = (low <= grid) & (grid <= high)
    canvas.add_curve(density_panel, grid[in_interval], densities[in_interval], fillLevel=0, brush=theme.focus, pen=None)
    for chain, values in enumerate(draws):
        colour = theme.hues[chain % len(theme.hues)]
        canvas.add_curve(
            trace_panel, np.arange(0, len(values), step), values[::step], pen=canvas.make_pen(colour + "b0")
        )
        canvas.add_curve(density_panel, *_estimate_density(values, draws), pen=canvas.make_pen(colour), antialias=True)
    canvas.add_curve(
        density_panel, [median, median], [0, np.interp(median, grid, densities)], pen=canvas.make_pen(theme.foreground)
    )
    legend_entries = [(f"\N{EM DASH} chain {chain + 1}", theme.hues[chain]) for chain in range(min(len(draws), 8))]
    canvas.set_legend(
        1,
        2,
        [
            *legend_entries,
            (f"shaded: 95%, {tables.format_number(low)} to {tables.format_number(high)}", theme.muted),
            (units, theme.muted),
        ],
    )


def _estimate_density(values: Floats, all_draws: Floats) -> tuple[Floats, Floats]:
    """Return the grid and a Gaussian kernel density of `values` (Silverman's rule), over the range of `all_draws`."""
    minimum, lower_quartile, upper_quartile, maximum = compute_quantiles(all_draws, 0.001, 0.25, 0.75, 0.999)
    margin = (maximum - minimum) * 0.08 or max(abs(maximum) * 1e-6, 1e-12)
    counts, edges = np.histogram(values, _BIN_COUNT, (max(0, minimum - margin), maximum + margin))
    bandwidth = min(
        _BIN_COUNT / 10,
        max(0.7, 0.9 * (upper_quartile - lower_quartile) / 1.34 * values.size**-0.2 / (edges[1] - edges[0])),
    )
    kernel = np.exp(-((np.arange(-_BIN_COUNT // 3, _BIN_COUNT // 3 + 2) / bandwidth) ** 2) / 2)
    smoothed_counts = np.convolve(counts, kernel, "same") / np.convolve(np.ones(_BIN_COUNT), kernel, "same")
    return (edges[1:] + edges[:-1]) / 2, smoothed_counts / (values.size * (edges[1] - edges[0]))


def draw_estimates(canvas: Canvas, document: schema.EstimateDocument) -> None:
    """Draw the loss and gain rates of each branch if `document` has them, and otherwise every parameter."""
    if not schema.has_branch_rates(document):
        draw_intervals(canvas, document)
        return
    theme, parameters = canvas.theme, document["parameters"]
    branches = [name[5:-1] for name in reversed(parameters) if name.startswith("loss(")]
    canvas.set_min_size(480, 190 + 16 * len(branches))
    unit = "unit length" if document["selection"]["uses_lengths"] else "branch"
    for column, kind, axis_label in (0, "loss", f"per character per {unit}"), (1, "gain", f"characters per {unit}"):
        plot = canvas.get_panel(0, column, f"{kind.title()} rate", axis_label, stretch=4 if column else 5)
        canvas.set_row_labels(
            plot, [name if not column and len(branches) <= _MAX_LEAVES_WITH_NAMES else "" for name in branches]
        )
        rates, colour = [parameters[f"{kind}({name})"] for name in branches], theme.hues[1 - column]
        intervals = np.log10(
            np.array([[rate["low"], schema.get_point_estimate(rate), float(rate["high"])] for rate in rates]).clip(
                1e-100, 1e100
            )
        )
        minimum, maximum = (
            max(intervals.min(), intervals[:, 1].min() - 1),
            min(intervals.max(), intervals[:, 1].max() + 1),
        )
        plot.setXRange(minimum - 0.1, maximum + 0.1, padding=0.03)
        mantissas = (1, 2, 5) if maximum - minimum < 1.5 else (1,)
        exponents = range(math.floor(minimum), math.ceil(maximum) + 1, 1 + int(maximum - minimum) // 5)
        ticks = [mantissa * 10.0**exponent for exponent in exponents for mantissa in mantissas]
        plot.getAxis("bottom").setTicks([[(math.log10(tick), f"{tick:,g}") for tick in ticks]])
        rows = np.arange(len(rates))
        canvas.add_curve(
            plot, intervals[:, ::2].ravel(), rows.repeat(2), connect="pairs", pen=canvas.make_pen(colour, 2)
        )
        fills = [colour if rate["identified"] else theme.background for rate in rates]
        canvas.add_scatter(plot, intervals[:, 1], rows, size=7 * canvas.scale, pen=canvas.make_pen(colour), brush=fills)
    captions = _describe_intervals(document), "Hollow: not identified by the data"
    canvas.set_legend(1, 2, [(caption, theme.muted) for caption in captions])


def _describe_intervals(analysis: schema.AnalysisRecord) -> str:
    return (
        "Medians and 95% credible intervals"
        if schema.is_posterior(analysis)
        else "Estimates and 95% confidence intervals"
    )


def draw_check(canvas: Canvas, document: schema.Document) -> None:
    """Draw how far each count of the predictive check is from its prediction."""
    theme, counts = canvas.theme, tables.list_predicted_counts(document["check"])
    taxon_count = len(document["check"]["taxa"])
    limit = 1.1 * max(MISFIT_DEVIATIONS, *(abs(count["deviation"]) for _, count in counts))
    panels = [
        (title, rows)
        for title, rows in (("Live in each taxon", counts[:taxon_count]), ("Common patterns", counts[taxon_count:]))
        if rows
    ]
    canvas.set_min_size(520, 170 + 16 * max(len(rows) for _, rows in panels))
    for column, (title, rows) in enumerate(panels):
        plot = canvas.get_panel(0, column, title, "observed \N{MINUS SIGN} predicted (SD)", stretch=4 + column)
        canvas.set_row_labels(plot, [label if len(rows) <= _MAX_LEAVES_WITH_NAMES else "" for label, _ in rows])
        plot.setXRange(-limit, limit, padding=0)
        plot.getAxis("bottom").setTickDensity(0.6)
        canvas.add_curve(plot, [-Z_95, Z_95], [len(rows)] * 2, fillLevel=-1, brush=theme.focus, pen=None)
        deviations = [count["deviation"] for _, count in rows]
        fills = [theme.hues[1] if abs(deviation) > MISFIT_DEVIATIONS else theme.foreground for deviation in deviations]
        canvas.add_scatter(plot, deviations, np.arange(len(rows)), size=7 * canvas.scale, pen=None, brush=fills)
    legend_entries = [
        ("Shaded: the 95% predictive interval of each count", theme.muted),
        ("\N{BLACK CIRCLE} misfit", theme.hues[1]),
    ]
    canvas.set_legend(1, len(panels), legend_entries)


def draw_cumulative(canvas: Canvas, document: schema.CompareDocument) -> None:
    """Draw each tree's log marginal likelihood against the number of draws, as in the paper's figure 6."""
    theme, trees = canvas.theme, tables.sort_trees_by_rank(document)[: len(canvas.theme.hues)]
    canvas.set_min_size(420, 320)
    plot = canvas.get_panel(0, 0, "Cumulative marginal likelihoods", "draws in each chain")
    canvas.set_axis_label(plot, "left", "natural log")
    for tree, colour in zip(trees, theme.hues, strict=False):
        estimates = tree.get("cumulative", [])
        draws = [estimate["draws"] for estimate in estimates]
        for values, is_dashed in (
            ([estimate["log_marginal"] for estimate in estimates], False),
            ([estimate["harmonic_mean"] for estimate in estimates], True),
        ):
            canvas.add_curve(plot, draws, values, pen=canvas.make_pen(colour, 1.5, is_dashed), antialias=True)
    legend_entries = [(f"\N{EM DASH} {tree['name']}", colour) for tree, colour in zip(trees, theme.hues, strict=False)]
    caption = (
        "Solid: bridge sampling. Dashed: harmonic mean" if "cumulative" in trees[0] else "Compare again for this plot"
    )
    canvas.set_legend(1, 1, [*legend_entries, (caption, theme.muted)])


def draw_intervals(canvas: Canvas, document: schema.EstimateDocument, with_pooled: bool = True) -> None:
    """Draw one panel per parameter, with one interval per analysis. Unidentified parameters have hollow markers."""
    theme, names, analyses = (
        canvas.theme,
        list(document["parameters"]),
        tables.list_analyses(document)[not with_pooled :],
    )
    visible_names, column_count = names[:_MAX_PANELS], _PANELS_PER_ROW if canvas.max_width >= 570 else 2
    canvas.set_min_size(570, 60 + -(-len(visible_names) // column_count) * (80 + 17 * len(analyses)))
    for panel_index, name in enumerate(visible_names):
        row, column = divmod(panel_index, column_count)
        plot = canvas.get_panel(row, column, name if len(name) < 30 else name[:28] + "…", stretch=6 if column else 9)
        canvas.set_row_labels(plot, ["" if column else label for label, _ in analyses])
        parameters = [analysis["parameters"][name] for _, analysis in analyses]
        intervals = np.array(
            [
                [parameter["low"], schema.get_point_estimate(parameter), float(parameter["high"])]
                for parameter in parameters
            ]
        )
        is_identified = [parameter["identified"] for parameter in parameters]
        axis_values = intervals[is_identified] if any(is_identified) else intervals
        minimum, maximum = axis_values[np.isfinite(axis_values)].min(), axis_values[np.isfinite(axis_values)].max()
        margin = 0.1 * (maximum - minimum) or 1
        plot.setXRange(max(0, minimum - margin), maximum + margin, padding=0.02)
        plot.getAxis("bottom").setTickDensity(0.6)
        for index, (low, centre, high) in enumerate(intervals.clip(max=maximum + 10 * margin)):
            colour = theme.foreground if index < with_pooled else theme.hues[(index - with_pooled) % len(theme.hues)]
            canvas.add_curve(plot, [low, high], [index, index], pen=canvas.make_pen(colour, 2))
            fill = colour if is_identified[index] else theme.background
            canvas.add_scatter(plot, [centre], [index], size=8 * canvas.scale, pen=canvas.make_pen(colour), brush=fill)
    caption = _describe_intervals(document)
    caption += f"; the first {len(visible_names)} of {len(names)} parameters" * (len(names) > len(visible_names))
    canvas.set_legend(
        row + 1,
        min(len(visible_names), column_count),
        [(caption, theme.muted), (describe_units(document), theme.muted)],
    )


def draw_ranking(canvas: Canvas, document: schema.CompareDocument) -> None:
    """Draw a bar for the log10 Bayes factor of the best tree over each tree in `document`."""
    theme, trees = canvas.theme, tables.sort_trees_by_rank(document)
    plot = canvas.get_panel(0, 0, "Evidence against each tree", "log10 Bayes factor of the best tree over it")
    canvas.set_min_size(420, 190 + 22 * len(trees))
    canvas.set_row_labels(plot, [tree["name"] for tree in trees])
    bayes_factors = [tree["log10_bayes_factor"] or 0 for tree in trees]
    plot.setXRange(0, (1.3 if canvas.max_width > 700 else 1.6) * max(2.0, *bayes_factors), padding=0)
    canvas.add_bars(plot, bayes_factors, theme.hues[0])
    plot.addLine(x=2, pen=canvas.make_pen(theme.muted, dashed=True))
    for row, (tree, bayes_factor) in enumerate(zip(trees, bayes_factors, strict=True)):
        label = {None: "not comparable", 1: "best"}.get(tree["rank"], f"{bayes_factor:,.2f}, {tree['evidence']}")
        canvas.add_text(
            plot, label + ", not converged" * (not tree["converged"]), theme.foreground, bayes_factor, row, (0, 0.5)
        )
    canvas.set_legend(1, 1, [("Beyond the dashed line, the evidence counts as decisive", theme.muted)])


def draw_events(canvas: Canvas, document: schema.AncestorsDocument) -> None:
    """Draw the tree in `document` as a cladogram, with each branch's events above it and its node's count below."""
    theme, nodes = canvas.theme, document["nodes"]
    gain_colour, loss_colour = theme.hues[:2]
    x, top, bottom = np.zeros(len(nodes)), np.full(len(nodes), np.inf), np.full(len(nodes), -np.inf)
    leaves: list[int] = []
    for node, record in enumerate(nodes):
        if np.isinf(top[node]):
            top[node] = bottom[node] = len(leaves)
            leaves.append(node)
        if (parent := record["parent"]) is not None:
            middle = (top[node] + bottom[node]) / 2
            x[parent] = min(x[parent], x[node] - 1)
            top[parent], bottom[parent] = min(top[parent], middle), max(bottom[parent], middle)
    y = (top + bottom) / 2
    branch_starts = np.array([x[-1] - 1 if node["parent"] is None else x[node["parent"]] for node in nodes])

    # Labels are dropped in steps until the tree fits the page: first the intervals, then all counts.
    depth, label_width = -branch_starts[-1], 30 + 7 * min(28, max(len(nodes[leaf]["name"]) for leaf in leaves))
    digit_width = 6.5 * len(f"{max(sum(node['live']) for node in nodes):,.0f}")
    interval_width, count_width = max(2 * digit_width + 72, 3 * digit_width + 28), digit_width + 14
    available_width = (canvas.max_width - label_width) / depth if len(leaves) <= _MAX_LEAVES_WITH_COUNTS else 0
    show_intervals, show_counts = bool(available_width >= interval_width), bool(available_width >= count_width)
    branch_width = interval_width if show_intervals else count_width if show_counts else 10
    canvas.set_min_size(label_width + depth * branch_width, 130 + len(leaves) * (40 if show_counts else 15))
    plot = canvas.get_panel(0, 0, "Expected numbers of characters")
    plot.hideAxis("bottom")
    canvas.set_row_labels(plot, [""] * len(leaves))
    plot.hideAxis("left")
    if len(leaves) <= _MAX_LEAVES_WITH_NAMES:
        plot.showAxis("right")
        axis = plot.getAxis("right")
        axis.setPen(canvas.make_pen(theme.background))
        axis.setTextPen(theme.foreground)
        axis.setTickFont(canvas.get_font())
        axis.setTicks([[(row, format_display_name(nodes[leaf]["name"])) for row, leaf in enumerate(leaves)]])
    plot.setXRange(branch_starts[-1], 0, padding=0.005)
    segments = np.column_stack([branch_starts, x, x, x]).ravel(), np.column_stack([y, y, top, bottom]).ravel()
    canvas.add_curve(
        plot, *segments, connect="pairs", pen=canvas.make_pen(mix_colours(theme.muted, theme.background, 0.25))
    )

    # Marker area is proportional to the count. The root's gains are all older characters, so it has no marker.
    event_counts = np.array([[node["gains"], node["losses"]] for node in nodes[:-1]])
    decimals = int(event_counts.max() < 100)
    marker_sizes = (13 if show_counts else 8) * canvas.scale * np.sqrt(event_counts / max(event_counts.max(), 1e-9))
    for column, colour, symbol, sign in (0, gain_colour, "t1", "+"), (1, loss_colour, "t", "\N{MINUS SIGN}"):
        offsets = (0.08 + 0.47 * column) if show_intervals else 0.3 + 0.4 * column
        marker_x, marker_y = branch_starts[:-1] + offsets, y[:-1] - 0.22
        canvas.add_scatter(
            plot, marker_x, marker_y, symbol=symbol, size=marker_sizes[:, column], brush=colour, pen=None
        )
        for node in np.flatnonzero(show_intervals & (event_counts[:, column] >= 10.0**-decimals / 2)).tolist():
            label = f"{sign}{event_counts[node, column]:,.{decimals}f}"
            canvas.add_text(plot, label, colour, marker_x[node] + 0.03, marker_y[node], (0, 0.5))
    for node, record in enumerate(nodes if show_counts else []):
        low, high = record["intervals"]["live"] if show_intervals and "intervals" in record else (0, 0)
        label = f"{sum(record['live']):,.0f}" + f" ({low:,.0f}\N{EN DASH}{high:,.0f})" * (low < high)
        canvas.add_text(plot, label, theme.foreground, x[node], y[node] + 0.22, (1, 0.5))
    legend_entries = [
        ("\N{BLACK UP-POINTING TRIANGLE} gains", gain_colour),
        ("\N{BLACK DOWN-POINTING TRIANGLE} losses", loss_colour),
        *[("Below a branch: live at its end" + " (95% interval)" * show_intervals, theme.foreground)] * show_counts,
        ("Branches are not to scale", theme.muted),
    ]
    canvas.set_legend(1, 1, legend_entries)
