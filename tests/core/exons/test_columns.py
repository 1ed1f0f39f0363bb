"""The invariant that aligned bases belong to one exon, and the handling of repeats and truncated reads."""

import random
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import pytest
from shared_data import SHARED_DATA_DIRECTORY, requires_shared_data
from simulated_genomes import Atom, generate_bases, generate_codons, mutate_atom, reverse_complement

from splicewood import Rules, build_exons
from splicewood.exons.annotation import Exon, Gene, Isoform
from splicewood.exons.fragments import find_fragments
from splicewood.exons.sources import Annotations
from splicewood.exons.table import concatenate_alignments
from splicewood.io.newick import parse_newick


def make_gene(rng, name, blocks, transcripts, intron_lengths=None, shift=0, has_cds=True):
    """Make a gene of `blocks`. A transcript lists (block, bases clipped at 5', bases clipped at 3')."""
    genome, starts = generate_bases(rng, 1 + shift), []
    for block, intron_length in zip(blocks, intron_lengths or [90] * len(blocks), strict=True):
        starts.append(len(genome))
        genome += block + "N" * intron_length
    gene = Gene(name, name, 1, identifier=name)
    for transcript, path in transcripts.items():
        exons = [
            Exon(starts[block] + head, starts[block] + len(blocks[block]) - tail, f"{block} {head} {tail}")
            for block, head, tail in path
        ]
        gene.isoforms.append(Isoform(transcript, exons, (exons[0].start, exons[-1].end) if has_cds else None))
    gene.sequences = {start: genome[start:end] for start, end in gene.merge_exon_spans()}
    return gene


def make_ladder_tree(names):
    return parse_newick("(" * (len(names) - 1) + names[0] + "".join(f",{name})" for name in names[1:]) + ";")


def build_table(genes, **rules):
    return build_exons(Annotations("", genes, []), make_ladder_tree([gene.name for gene in genes]), Rules(**rules))


def get_paths(built):
    paths = defaultdict(list)
    for row in built.exon_map:
        paths[row.gene, row.transcript].append(row.exon)
    return paths


def group_columns_by_source_exon(built, get_key=lambda rows, offset: rows[0].source_exon):
    """Map the key of each annotated exon to the distinct column lists that it has in any transcript."""
    rows_by_exon, offsets, columns = defaultdict(list), defaultdict(int), defaultdict(set)
    for row in built.exon_map:
        rows_by_exon[row.gene, row.transcript, row.source_exon].append(row)
    for key, rows in rows_by_exon.items():
        columns[get_key(rows, offsets[key[:2]])].add(tuple(row.exon for row in rows))
        offsets[key[:2]] += sum(row.end - row.start + 1 for row in rows)
    return columns


def generate_blocks(rng, middle_blocks):
    return ["ATG" + generate_codons(rng, 40), *middle_blocks, generate_codons(rng, 40) + "TAA"]


def generate_transcripts(rng, block_count, skip_probability):
    """Generate transcripts whose inner exons use nearby, in-frame splice sites."""
    sites = [0, 0, 0, 3, 6, 12, 15, 33, 45, 48]
    return {
        f"t{index}": [
            (0, 0, 0),
            *(
                (block, rng.choice(sites), rng.choice(sites))
                for block in range(1, block_count - 1)
                if rng.random() >= skip_probability
            ),
            (block_count - 1, 0, 0),
        ]
        for index in range(rng.randint(1, 4))
    }


@pytest.mark.parametrize("seed", range(25))
def test_each_base_of_a_shared_reference_belongs_to_one_exon(seed):
    rng = random.Random(seed)
    repeat = generate_codons(rng, 50)
    blocks = generate_blocks(rng, [repeat, repeat, generate_codons(rng, 50), repeat])
    shifts = {f"g{index}": rng.choice([0, 1000 + index]) * (seed % 2) for index in range(5)}
    if any(shifts.values()):  # a shift is detected from an intron that the genes share
        blocks.insert(0, "ATG" + generate_codons(rng, 20))
    genes, offset = [], len(blocks) - 6
    for name, shift in shifts.items():
        paths = {
            transcript: [(0, 0, 0)] * offset + [(block + offset, *ends) for block, *ends in path]
            for transcript, path in generate_transcripts(rng, 6, 0.5).items()
        }
        genes.append(make_gene(rng, name, blocks, paths, shift=shift))
    built, exons_by_position, blocks_by_exon = build_table(genes), defaultdict(set), defaultdict(set)
    for row in built.exon_map:
        blocks_by_exon[row.exon].add(row.source_exon.split()[0])
        for position in range(row.start, row.end + 1):
            exons_by_position[position - shifts[row.gene]].add(row.exon)
    assert {len(exons) for exons in exons_by_position.values()} == {1}
    assert {len(source_blocks) for source_blocks in blocks_by_exon.values()} == {1}
    assert {len(columns) for columns in group_columns_by_source_exon(built).values()} == {1}


@pytest.mark.parametrize("distance", [0, 0.02])
@pytest.mark.parametrize("seed", range(20))
def test_homologous_exons_have_the_same_columns_whatever_other_sites_their_genes_use(seed, distance):
    rng = random.Random(seed)
    ancestor, genes = generate_blocks(rng, [generate_codons(rng, 60) for _ in range(3)]), []
    for index in range(5):
        # Mutating one codon at a time leaves out indels, so equal offsets stay homologous.
        blocks = [
            block[:3]
            + "".join(
                mutate_atom(rng, Atom("", block[at : at + 3], 0), distance).bases for at in range(3, len(block), 3)
            )
            for block in ancestor
        ]
        intron_lengths = [rng.randrange(60, 5000) for _ in blocks]
        genes.append(make_gene(rng, f"g{index}", blocks, generate_transcripts(rng, len(blocks), 0.2), intron_lengths))
    assert {len(columns) for columns in group_columns_by_source_exon(build_table(genes)).values()} == {1}


def reverse_strand(directory, species):
    """Rewrite the genome and the annotation of `species` as their reverse complement."""
    genome, annotation = directory / f"{species}.fa", directory / f"{species}.gtf"
    header, *lines = genome.read_text().splitlines()
    bases, features = "".join(lines), [line.split("\t") for line in annotation.read_text().splitlines()]
    for cells in features:
        cells[3:7] = str(len(bases) + 1 - int(cells[4])), str(len(bases) + 1 - int(cells[3])), ".", "-"
    genome.write_text(f"{header}\n{reverse_complement(bases)}\n")
    annotation.write_text("".join("\t".join(cells) + "\n" for cells in features))


@pytest.mark.parametrize("reversed_species", ["", "B", "ABC"])
@pytest.mark.parametrize(
    ("sample", "transcripts", "expected_exons"),
    [
        ("nearby-splice-sites", ["full"], "e1 e2 e3 e4 e5 e6"),
        ("tandem-repeat-one-reference", ["second"], "e1 e3 e4"),
        ("truncated-first-exon", ["full", "cut1", "cut2"], "e1 e2 e3"),
    ],
)
def test_sample_has_equal_columns_in_every_species(tmp_path, sample, transcripts, expected_exons, reversed_species):
    directory = (Path(__file__).parent / "samples/columns" / sample).copy(tmp_path / sample)
    for species in reversed_species:
        reverse_strand(directory, species)
    paths = get_paths(build_exons(directory))
    assert {" ".join(paths[gene, transcript]) for gene in "ABC" for transcript in transcripts} == {expected_exons}


@pytest.mark.parametrize("copy", [1, 2, 3])
@pytest.mark.parametrize("intron_length", [400, 417])
def test_position_decides_between_equal_tandem_copies(copy, intron_length):
    rng = random.Random(2)
    blocks, path = generate_blocks(rng, [generate_codons(rng, 35)] * 3), [(0, 0, 0), (copy, 0, 0), (4, 0, 0)]
    genes = [
        make_gene(rng, "A", blocks, {"all": [(block, 0, 0) for block in range(5)], "one": path}, [400] * 5),
        make_gene(rng, "B", blocks, {"one": path}, [intron_length] * 5, shift=777),
    ]
    paths = get_paths(build_table(genes))
    assert paths["A", "one"] == paths["B", "one"] == ["e1", f"e{copy + 1}", "e5"]


def test_gene_with_both_copies_separates_genes_with_one_each():
    rng = random.Random(6)
    blocks = generate_blocks(rng, [generate_codons(rng, 35)] * 2)
    genes = [
        make_gene(rng, name, blocks, {"t": [(block, 0, 0) for block in path]}, [intron_length] * 4)
        for name, path, intron_length in [("A", (0, 1, 3), 400), ("B", (0, 2, 3), 420), ("C", range(4), 390)]
    ]
    assert list(map(" ".join, get_paths(build_table(genes)).values())) == ["e1 e2 e4", "e1 e3 e4", "e1 e2 e3 e4"]


def test_shared_first_intron_does_not_hide_a_lost_intron():
    rng = random.Random(7)
    first, middle, last = generate_blocks(rng, [generate_codons(rng, 35)])
    genes = [
        make_gene(rng, name, blocks, {"t": [(block, 0, 0) for block in range(len(blocks))]}, [900] * len(blocks))
        for name, blocks in [("A", [first, middle, last]), ("B", [first, middle + last])]
    ]
    assert list(get_paths(build_table(genes)).values()) == [["e1", "e2", "e3"]] * 2


def test_frameshift_does_not_cut_other_genes():
    rng = random.Random(9)
    first, middle, last = generate_blocks(rng, [generate_codons(rng, 60)])
    path = [(block, 0, 0) for block in range(4)]
    genes = [
        make_gene(rng, "A", [first, middle, last], {"t": path[:3]}),
        make_gene(rng, "B", [first, middle[:90], middle[90:], last], {"t": path}, [200, 1, 200, 200]),
    ]
    built = build_table(genes)
    assert [transcript.exons for transcript in built.family.transcripts] == [(0, 1, 2)] * 2
    assert [row.bases for row in built.alignments if row.exon == "e2"] == [middle] * 2
    assert get_paths(built)["B", "t"] == ["e1", "e2", "e3"]


def test_utr_of_a_shared_reference_has_the_same_columns_in_every_gene():
    rng = random.Random(8)
    blocks, path = generate_blocks(rng, [generate_codons(rng, 35)]), [(block, 0, 0) for block in range(3)]
    genes = [make_gene(rng, name, blocks, {"coding": path, "other": path}) for name in "AB"]
    for gene in genes:
        gene.isoforms[1].cds_span, gene.isoforms[1].biotype = None, "lncRNA"
    del genes[1].isoforms[0]
    paths = get_paths(build_table(genes, non_coding=True))
    assert paths["A", "other"] == paths["B", "other"] == ["e1", "e2", "e3"]


@pytest.mark.parametrize(("has_cds", "isoform_count", "extended_read_count"), [(False, 1, 2), (True, 3, 0)])
def test_reads_with_one_intron_chain_are_one_isoform_unless_annotated(has_cds, isoform_count, extended_read_count):
    rng = random.Random(3)
    blocks = ["".join("ATG" + generate_codons(rng, 19) for _ in range(3)), generate_codons(rng, 40) + "TAA"]
    heads = (0, 60, 120) if has_cds else (0, 20, 100)
    transcripts = {f"t{head}": [(0, head, 0), (1, 0, 0)] for head in heads}
    built = build_table([make_gene(rng, name, blocks, transcripts, has_cds=has_cds) for name in "AB"])
    assert (len(built.family.transcripts), built.left_out) == (2 * isoform_count, ())
    assert sorted({row.start for row in built.transcripts}) == [1 + head for head in heads]
    assert built.extended_read_count == 2 * extended_read_count


def test_exons_that_are_exactly_reading_frames_keep_their_start_codons():
    rng = random.Random(4)
    blocks = [("ATG" + generate_codons(rng, 19)) * 2, generate_codons(rng, 40) + "TAA"]
    transcripts = {f"t{head}": [(0, head, 0), (1, 0, 0)] for head in (0, 60)}
    built = build_table([make_gene(rng, name, blocks, transcripts, has_cds=False) for name in "AB"])
    assert len(built.family.transcripts) == 4


def test_fragments_match_pairwise_comparison():
    def is_contained(read, other):
        clipped_exons = other.clip_exons(read.extent)
        return len(other.exons) > len(clipped_exons) and clipped_exons == read.exons

    fragment_count = 0
    for seed in range(150):
        rng, isoforms = random.Random(seed), []
        for index in range(12):
            sites = sorted(rng.sample(range(1, 11), 2 * rng.randint(1, 4)))
            isoforms.append(Isoform(f"t{index}", [Exon(*span, "") for span in list(pairwise(sites))[::2]]))
        reasons, by_name = find_fragments(Gene("g", "", 1, isoforms)), {isoform.name: isoform for isoform in isoforms}
        assert set(reasons) == {read.name for read in isoforms if any(is_contained(read, other) for other in isoforms)}
        assert all(is_contained(by_name[name], by_name[reason.split()[-1]]) for name, reason in reasons.items())
        fragment_count += len(reasons)
    assert fragment_count > 100


def test_concatenated_alignments_mark_absent_exons():
    rng = random.Random(5)
    blocks = generate_blocks(rng, [generate_codons(rng, 20)])
    genes = [
        make_gene(rng, "A", blocks, {"t": [(0, 0, 0), (1, 0, 0), (2, 0, 0)]}),
        make_gene(rng, "B", blocks, {"t": [(0, 0, 0), (2, 0, 0)]}),
    ]
    built = build_exons(Annotations("", genes, []), make_ladder_tree(["A", "B"]))
    sequences = concatenate_alignments(built.alignments)
    assert sequences == {"A": "".join(blocks), "B": blocks[0] + "." * 60 + blocks[2]}
    proteins = concatenate_alignments(built.alignments, as_protein=True)
    assert proteins["B"] == proteins["A"][:41] + "." * 20 + proteins["A"][61:]


@requires_shared_data
@pytest.mark.parametrize("name", ["TSPY", "DAZ"])
def test_ape_exons_with_equal_coordinates_and_frame_have_equal_columns(name):
    built = build_exons(SHARED_DATA_DIRECTORY / "genomes/apes" / name / "annotations")
    columns = group_columns_by_source_exon(built, lambda rows, offset: (rows[0].start, rows[-1].end, offset % 3))
    assert len(built.family.tree.leaves) == 6
    assert {len(column_lists) for column_lists in columns.values()} == {1}
