"""Exon names by the numbering of a reference gene."""

import re
from collections import Counter
from itertools import groupby, pairwise
from string import ascii_lowercase

from splicewood.family import Family
from splicewood.naming.clades import find_lineage
from splicewood.naming.coordinates import ExonCoordinates, is_adjacent

_S_EXON = re.compile(r"([0-9]+)_[0-9]+")  # ThorAxe's cluster and part; cluster 0 collects the unclustered exons
_MODEL_GENERA = ("Homo", "Mus", "Drosophila", "Caenorhabditis", "Arabidopsis")


def choose_reference_gene(family: Family, name: str | None) -> int | None:
    """Return the leaf `name`, or else a model organism's gene, or else the gene with the most transcripts.

    Without `name`, return None if the exons have the user's own names rather than generated ones.
    """
    tree = family.tree
    for leaf in tree.leaves:
        if tree.names[leaf] == name:
            return leaf
    if not (all(map(_S_EXON.fullmatch, family.exons)) or any(row.exon_coordinates for row in family.metadata)):
        return None
    transcript_counts = Counter(transcript.gene for transcript in family.transcripts)

    def rank_gene(leaf: int) -> tuple[int, int]:
        lineage = find_lineage(family.species.get(tree.names[leaf], tree.names[leaf]))
        genus_rank = next((rank for rank, genus in enumerate(_MODEL_GENERA) if genus in lineage), len(_MODEL_GENERA))
        return genus_rank, -transcript_counts[leaf]

    return min(tree.leaves, key=rank_gene)


def number_exons(family: Family, reference_gene: str | None) -> list[str]:
    """Return distinct names for the exons of `family`, or their identifiers if there is no reference gene.

    The exons of the gene's principal transcript are 1, 2, ..., and other exons after 5 are 5a, 5b, .... The parts of
    an exon are 5.1, 5.2, ..., and a retained intron after it is i5.
    """
    gene = choose_reference_gene(family, reference_gene)
    if gene is None:
        return list(family.exons)
    coordinates = ExonCoordinates(family)
    principal = coordinates.principal_transcripts[gene]
    principal_exons = set(family.transcripts[principal].exons)
    blocks, introns = _group_exons(coordinates, principal)
    names, number, extra_count = [""] * len(family.exons), 0, 0
    for block in blocks:
        if not principal_exons.isdisjoint(block):
            number, extra_count = number + 1, 0
            stem = str(number)
        elif block[0] in introns:
            stem = f"i{number}"
        else:
            stem = f"{number}{_format_letters(extra_count)}"
            extra_count += 1
        for part, exon in enumerate(block, 1):
            names[exon] = f"{stem}.{part}" if len(block) > 1 else stem
    return names


def _group_exons(coordinates: ExonCoordinates, principal: int) -> tuple[list[list[int]], set[int]]:
    """Return the groups of exons that are parts of one genomic exon, from 5' to 3', and those that are introns."""
    family, gene = coordinates.family, coordinates.family.transcripts[principal].gene
    principal_exons = family.transcripts[principal].exons
    block_ids, introns = list(range(len(family.exons))), set[int]()
    is_assigned = [False] * len(family.exons)
    others = [index for index, transcript in enumerate(family.transcripts) if transcript.gene != gene]
    # An exon joins a group in the first transcript that has it, so the reference's own structure takes precedence.
    for transcript in principal, *coordinates.transcripts_by_gene[gene], *others:
        exons = family.transcripts[transcript].exons
        if all(is_assigned[exon] for exon in exons):
            continue
        runs = [[exons[0]]]
        for first, second in pairwise(exons):
            if _is_one_exon(coordinates, transcript, first, second):
                runs[-1].append(second)
            else:
                runs.append([second])
        for run in runs:
            groups = [list(group) for _, group in groupby(run, is_assigned.__getitem__)]
            for index, group in enumerate(groups):
                if is_assigned[group[0]]:
                    continue
                neighbours = [groups[index - 1][-1]] if index else []
                neighbours += [groups[index + 1][0]] if index + 1 < len(groups) else []
                is_intron = len({block_ids[exon] for exon in neighbours}) == 2 and set(neighbours) <= {*principal_exons}
                is_intron &= family.transcripts[transcript].gene == gene
                for exon in group:
                    block_ids[exon] = block_ids[neighbours[0]] if neighbours and not is_intron else group[0]
                    is_assigned[exon] = True
                introns.update(group if is_intron else ())
    # Variants of one intron share a group, so that their names are distinct.
    intron_ids: dict[int, int] = {}
    for exon in sorted(introns):
        previous = max((other for other in principal_exons if other < exon), default=-1)
        block_ids[exon] = intron_ids.setdefault(previous, block_ids[exon])
    blocks: dict[int, list[int]] = {}
    for exon, block_id in enumerate(block_ids):
        blocks.setdefault(block_id, []).append(exon)
    principal_set = set(principal_exons)
    ordered_blocks = sorted(blocks.values(), key=lambda block: min(principal_set.intersection(block) or block))
    return ordered_blocks, introns


def _is_one_exon(coordinates: ExonCoordinates, transcript: int, first: int, second: int) -> bool:
    if spans := coordinates.get_transcript_spans(transcript):
        return is_adjacent(spans[first], spans[second])
    first_match, second_match = (_S_EXON.fullmatch(coordinates.family.exons[exon]) for exon in (first, second))
    return bool(first_match and second_match and first_match[1] == second_match[1] != "0")


def _format_letters(index: int) -> str:
    """Return a, b, ..., z, aa, ab, ... for `index` 0, 1, ...."""
    quotient, remainder = divmod(index, len(ascii_lowercase))
    return (_format_letters(quotient - 1) if quotient else "") + ascii_lowercase[remainder]
