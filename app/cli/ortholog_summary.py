"""The text summaries of `splicewood orthologs`."""

from collections.abc import Iterator, Sequence

from splicewood.app.cli.summary import describe_family, format_transcript, join_truncated
from splicewood.app.cli.terminal import LABEL_WIDTH, format_paragraphs, wrap_paragraph
from splicewood.forests.evidence import format_probability
from splicewood.posterior.result import OrthologResult
from splicewood.posterior.tables import list_depths, list_predicted_isoforms
from splicewood.text import format_count
lazy from splicewood.batch.runner import BatchReport

_MAX_GROUPS = 10
_LIKELY, _CONFIDENT = 0.5, 0.9


def format_ortholog_summary(result: OrthologResult, written_paths: Sequence[str] = ()) -> str:
    """Format the convergence of `result`, its largest groups, its predicted isoforms, and `written_paths`."""
    depths = sorted(list_depths(result), key=lambda row: -row.depth)
    depth_texts = [f"{row.gene}\xa0{format_probability(row.depth)}" for row in depths]
    if len(depth_texts) > 12:
        depth_texts[6:-6] = ["..."]
    header = [
        *describe_family(result.family),
        ("Chains", _describe_chains(result)),
        ("Pairs", _describe_pairs(result)),
        ("Annotated", f"the estimated share of each gene's isoforms: {', '.join(depth_texts)}"),
    ]
    footer = [*_describe_predictions(result), *([("Written", ", ".join(written_paths))] if written_paths else [])]
    sections = format_paragraphs(header), "\n".join(_format_groups(result)), format_paragraphs(footer)
    return "\n\n".join(filter(None, sections))


def _describe_chains(result: OrthologResult) -> str:
    evidence = result.evidence
    details = f"{evidence.format_error()} ({evidence.format_effort()})"
    if result.converged:
        return f"converged in {evidence.elapsed_seconds:,.1f} s; {details}"
    option = {"cancelled": None, "time limit": "--time-limit"}.get(evidence.stopped or "", "--max-work")
    advice = f". Raise {option}" if option else ""
    return f"do NOT agree yet, so the probabilities are rough: {evidence.format_stop_reason()}; {details}{advice}"


def _describe_pairs(result: OrthologResult) -> str:
    posterior, transcripts = result.posterior, result.family.transcripts
    probabilities = posterior.pair_probabilities
    confident_pairs = posterior.pairs[probabilities >= _CONFIDENT].tolist()
    paralog_count = sum(
        result.get_relation(transcripts[a].gene, transcripts[b].gene) == "paralog" for a, b in confident_pairs
    )
    paralog_note = f" ({paralog_count:,} of them paralogs)" if paralog_count else ""
    likely_count = int((probabilities >= _LIKELY).sum()) - len(confident_pairs)
    return (
        f"{format_count(len(confident_pairs), 'pair')} of transcripts with a probability of 90% or more of descending "
        f"from one{paralog_note}, and {likely_count:,} with 50% to 90%"
    )


def _format_groups(result: OrthologResult) -> Iterator[str]:
    family, evidence, names = result.family, result.evidence, result.family.tree.names
    groups = [group for group in result.solutions[0].trees if len(result.trees[group].leaves) > 1]
    if groups:
        yield wrap_paragraph("", "Groups, with each member's mean probability with the others if it is under 90%")
    for group in sorted(sorted(groups, key=lambda group: -len(result.trees[group].leaves))[:_MAX_GROUPS]):
        members = [branch for branch in result.history(group) if branch.transcript is not None]
        labels = [
            format_transcript(family, leaf)
            + f"\xa0({format_probability(branch.support)})" * (branch.support < _CONFIDENT)
            for leaf, branch in zip(result.trees[group].leaves.tolist(), members, strict=True)
        ]
        details = [evidence.format_age(evidence.get_age_range(group))]
        genes = {branch.gene for branch in members}
        absences = [(gene, evidence.get_absence(group, gene)) for gene in family.tree.leaves if gene not in genes]
        for kind in "unannotated", "lost":
            if texts := [
                f"{names[gene]}\xa0({format_probability(absence.probability or 0)})"
                for gene, absence in absences
                if absence.kind == kind
            ]:
                details.append(f"probably {kind} in {join_truncated(texts, 70)}")
        yield wrap_paragraph(f"{f'Group {group + 1}':{LABEL_WIDTH}}", join_truncated(labels, 300))
        yield from (wrap_paragraph(" " * (LABEL_WIDTH + 2), detail) for detail in details)
    if len(groups) > _MAX_GROUPS:
        yield f"and {format_count(len(groups) - _MAX_GROUPS, 'more group')}, none larger; --isoforms FILE lists all"
    if lone := [tree.leaves.item() for tree in result.trees[len(groups) : len(result.solutions[0].trees)]]:
        labels = [format_transcript(family, transcript) for transcript in lone]
        text = f"{format_count(len(lone), 'transcript')} with no annotated counterpart: {join_truncated(labels, 120)}"
        yield format_paragraphs([("Ungrouped", text)])


def _describe_predictions(result: OrthologResult) -> Iterator[tuple[str, str]]:
    if rows := [row for row in list_predicted_isoforms(result) if row.probability >= _LIKELY]:
        examples = [f"group\xa0{row.group} in\xa0{row.gene}\xa0({format_probability(row.probability)})" for row in rows]
        count = format_count(len(rows), "isoform")
        yield (
            "Predicted",
            f"{count} probably unannotated: {join_truncated(examples, 100)}; --predicted FILE gives the exons",
        )


def describe_ortholog_run(report: BatchReport) -> list[tuple[str, str]]:
    """Return the labelled lines on the convergence and the outputs of a run of many families."""
    lines = []
    if report.unconverged:
        count = f"{report.unconverged:,} of {format_count(report.solved, 'family', 'families')}"
        advice = "see pair_error in summary.tsv, and raise --max-work or --time-limit"
        lines.append(("Chains", f"do NOT agree yet in {count}, whose probabilities are rough: {advice}"))
    elif report.solved:
        lines.append(("Chains", "converged in every solved family"))
    return lines
