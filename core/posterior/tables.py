"""A posterior result as tables: pairs, isoforms, predicted isoforms and annotation depths. Groups count from 1."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from splicewood.errors import InputError
from splicewood.family import Relation
from splicewood.forests.tables import format_transcript
from splicewood.io.atomic import StrPath
from splicewood.io.table_files import Cell, write_table
from splicewood.naming.coordinates import ExonCoordinates
from splicewood.naming.splicing_events import describe_splicing
from splicewood.posterior.result import Match, OrthologResult


class PairRow(NamedTuple):
    """Two names of transcripts, and the probability that they descend from one transcript."""

    gene_a: str
    transcript_a: str
    gene_b: str
    transcript_b: str
    probability: float
    relation: Relation  # of the genes
    same_group: bool  # in the summary forest
    species_a: str
    species_b: str
    isoform_fraction_a: float | None  # summed over the identical transcripts of the gene
    isoform_fraction_b: float | None


class IsoformRow(NamedTuple):
    """One name of one transcript. Lists are separated by `; `."""

    gene: str
    transcript: str
    group: int  # its tree in the summary forest
    species: str
    group_size: int
    born_in: str  # the likeliest gene on whose branch its lineage was born; the root includes older births
    born_in_probability: float
    born_in_youngest: str  # with `born_in_oldest`, a 90% credible interval
    born_in_oldest: str
    orthologs: str  # `gene|transcript (probability)` for each orthologous gene in the group
    paralogs: str  # the same, for paralogous genes
    nearest: str  # `gene|transcript (probability: exons that differ)` for each other orthologous gene
    unannotated_in: str  # `gene (probability)` for each gene that probably has it unannotated
    lost_in: str  # the same, for each gene that probably lost it
    exons: str
    symbol: str = ""  # from here on, as in `TranscriptMetadata`
    name: str = ""
    tags: str = ""
    support_level: int | None = None
    sequence_id: str = ""
    strand: str = ""
    start: int | None = None
    end: int | None = None
    tpm: float | None = None
    isoform_fraction: float | None = None
    major: bool | None = None  # with its identical transcripts, it is the most expressed of its gene in the table
    compared_with: str = ""  # the principal transcript of its gene, if coordinates allow a comparison
    splicing_events: str = ""  # `kind: exons (change in length)` for each difference from that transcript


class PredictedIsoformRow(NamedTuple):
    """A transcript that a gene may have, and that its annotation lacks."""

    gene: str
    group: int
    probability: float  # that the gene has this lineage, given the summary forest
    species: str
    exons: str  # the likeliest ones
    exons_annotated: bool  # each of them is in some annotated transcript of the gene
    annotated_as: str  # the group's transcripts, as `gene|transcript`


class DepthRow(NamedTuple):
    """The fraction of a gene's transcripts that are annotated, with a 95% credible interval."""

    gene: str
    depth: float
    depth_low: float
    depth_high: float
    species: str
    transcripts: int  # distinct annotated ones


def list_pairs(result: OrthologResult) -> list[PairRow]:
    """Return the pairs of transcripts that descend from one transcript with a probability of 0.01 or more.

    Parameters
    ----------
    result : OrthologResult
        The result of `infer_orthologs`.

    Returns
    -------
    list of PairRow
        One named tuple for each pair of names, in one direction.

    Examples
    --------
    >>> import splicewood as sw
    >>> pairs = sw.list_pairs(sw.infer_orthologs(sw.example_family("MAG")))
    >>> [row.relation for row in pairs if row[:4] == ("mouse", "S", "rat", "S") and row.probability > 0.9]
    ['ortholog']
    """
    transcripts, names, posterior = result.family.transcripts, result.family.tree.names, result.posterior
    rows: list[PairRow] = []
    for (index_a, index_b), probability in zip(
        posterior.pairs.tolist(), posterior.pair_probabilities.tolist(), strict=True
    ):
        a, b = transcripts[index_a], transcripts[index_b]
        relation, is_same_group = result.get_relation(a.gene, b.gene), result.groups[index_a] == result.groups[index_b]
        fields = probability, relation, is_same_group, result.species[a.gene], result.species[b.gene]
        fractions = result.family.isoform_fractions[index_a], result.family.isoform_fractions[index_b]
        rows += [
            PairRow(names[a.gene], name_a, names[b.gene], name_b, *fields, *fractions)
            for name_a in a.names
            for name_b in b.names
        ]
    return rows


def list_isoforms(result: OrthologResult) -> list[IsoformRow]:
    """Return each isoform's group, its age, and its counterpart in each other gene.

    Parameters
    ----------
    result : OrthologResult
        The result of `infer_orthologs`.

    Returns
    -------
    list of IsoformRow
        One named tuple for each name of each transcript, by group.

    Examples
    --------
    >>> import splicewood as sw
    >>> rows = sw.list_isoforms(sw.infer_orthologs(sw.example_family("MAG")))
    >>> next("mouse|S (" in row.orthologs for row in rows if row[:2] == ("rat", "S"))
    True
    """
    family, names, evidence = result.family, result.family.tree.names, result.evidence
    rows: list[IsoformRow] = []
    coordinates = ExonCoordinates(family)

    def format_match(transcript: int, match: Match) -> str:
        differences = "" if match.is_in_group else f": {evidence.format_differences(transcript, match.transcript)}"
        return f"{format_transcript(family, match.transcript)} ({match.probability:.2f}{differences})"

    for group in result.solutions[0].trees:
        leaves = result.trees[group].leaves.tolist()
        genes = {family.transcripts[leaf].gene for leaf in leaves}
        absences = [
            (names[gene], evidence.get_absence(group, gene)) for gene in family.tree.leaves if gene not in genes
        ]
        unannotated, lost = (
            "; ".join(f"{name} ({absence.probability:.2f})" for name, absence in absences if absence.kind == kind)
            for kind in ("unannotated", "lost")
        )
        for leaf in leaves:
            transcript, age = family.transcripts[leaf], result.get_age(leaf)
            matches: dict[str, list[str]] = {"ortholog": [], "paralog": [], "nearest": []}
            for match in result.find_matches(leaf):
                if match.is_in_group or match.relation == "ortholog":
                    matches[match.relation if match.is_in_group else "nearest"].append(format_match(leaf, match))
            principal, events = describe_splicing(coordinates, leaf, family.exons)
            row = IsoformRow(
                names[transcript.gene],
                transcript.name,
                group + 1,
                result.species[transcript.gene],
                len(leaves),
                names[age.likeliest],
                age.probability,
                names[age.youngest],
                names[age.oldest],
                "; ".join(matches["ortholog"]),
                "; ".join(matches["paralog"]),
                "; ".join(matches["nearest"]),
                unannotated,
                lost,
                " ".join(family.labels(transcript.exons, transcript.variants)),
                compared_with=family.transcripts[principal].name if events else "",
                splicing_events="; ".join(events),
            )
            is_major = None if family.isoform_fractions[leaf] is None else leaf in family.major_isoforms
            for metadata in family.list_metadata(leaf):
                values = {key: value for key, value in metadata._asdict().items() if key in row._fields}
                rows.append(row._replace(**values)._replace(species=row.species, major=is_major))
    return rows


def list_predicted_isoforms(result: OrthologResult) -> list[PredictedIsoformRow]:
    """Return the isoforms that a gene has unannotated with a probability of 0.05 or more, with their exons.

    Parameters
    ----------
    result : OrthologResult
        The result of `infer_orthologs`.

    Returns
    -------
    list of PredictedIsoformRow
        The likeliest first. Those with the exons of an annotated transcript of the gene are omitted.

    Examples
    --------
    >>> import splicewood as sw
    >>> rows = sw.list_predicted_isoforms(sw.infer_orthologs(sw.example_family("MAG")))
    >>> all(row.probability >= 0.05 for row in rows)
    True
    """
    family, posterior, rows = result.family, result.posterior, []
    members = [
        "; ".join(format_transcript(family, leaf) for leaf in result.trees[group].leaves.tolist())
        for group in result.solutions[0].trees
    ]
    annotated_exons: dict[int, set[tuple[int, int]]] = {gene: set() for gene in family.tree.leaves}
    for transcript in family.transcripts:
        annotated_exons[transcript.gene].update(zip(transcript.exons, transcript.variants, strict=True))
    for (group, gene), structure in posterior.predictions.items():
        if not result.evidence.is_annotated(gene, structure):
            rows.append(
                PredictedIsoformRow(
                    family.tree.names[gene],
                    group + 1,
                    posterior.alive_probabilities.item(group, gene),
                    result.species[gene],
                    " ".join(family.labels(*structure)),
                    annotated_exons[gene].issuperset(zip(*structure, strict=True)),
                    members[group],
                )
            )
    return sorted(rows, key=lambda row: -row.probability)


def list_depths(result: OrthologResult) -> list[DepthRow]:
    """Return each gene's annotation depth: the estimated fraction of its transcripts that are annotated.

    Parameters
    ----------
    result : OrthologResult
        The result of `infer_orthologs`.

    Returns
    -------
    list of DepthRow
        One named tuple for each leaf gene.

    Examples
    --------
    >>> import splicewood as sw
    >>> len(sw.list_depths(sw.infer_orthologs(sw.example_family("MAG"))))
    5
    """
    tree, rows = result.family.tree, []
    transcript_counts = Counter(transcript.gene for transcript in result.family.transcripts)
    for gene in tree.leaves:
        low, median, high = result.posterior.depths[gene].tolist()
        rows.append(DepthRow(tree.names[gene], median, low, high, result.species[gene], transcript_counts[gene]))
    return rows


TABLES: dict[str, tuple[tuple[str, ...], Callable[[OrthologResult], Sequence[Sequence[Cell]]]]] = {
    "pairs": (PairRow._fields, list_pairs),
    "isoforms": (IsoformRow._fields, list_isoforms),
    "predicted": (PredictedIsoformRow._fields, list_predicted_isoforms),
    "depths": (DepthRow._fields, list_depths),
}


def write_ortholog_table(result: OrthologResult, table: str, path: StrPath) -> None:
    """Write one table of a posterior result to a file.

    Parameters
    ----------
    result : OrthologResult
        The result of `infer_orthologs`.
    table : {"pairs", "isoforms", "predicted", "depths"}
        The rows of `list_pairs`, `list_isoforms`, `list_predicted_isoforms` or `list_depths`.
    path : str or path-like
        The output file: CSV or xlsx by its suffix, and otherwise TSV.

    Examples
    --------
    >>> import splicewood as sw
    >>> sw.write_ortholog_table(sw.infer_orthologs(sw.example_family("MAG")), "isoforms", "isoforms.tsv")
    """
    if table not in TABLES:
        raise InputError(f"table must be one of {', '.join(TABLES)}, got {table!r}")
    header, list_rows = TABLES[table]
    write_table(path, header, list_rows(result), result.family.paths)
