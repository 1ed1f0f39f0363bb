import random

import pytest
from source_files import (
    EXPECTED_PATHS,
    SENSE_CODONS,
    SPANS,
    get_paths,
    make_codons,
    write_clusters,
    write_coordinates,
    write_files,
    write_sequences,
)

from splicewood import InputError, Rules, build_exons, read_family
from splicewood.app.cli import main
from splicewood.exons.annotation import reverse_complement

ISOFORMS = {"full": "abcde", "skip_b": "acde", "skip_d": "abce", "exclusive": "abxde"}


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def simulate_exons(rng):
    exons = {name: make_codons(rng, rng.randint(25, 60)) for name in "abcdex"}
    return exons | {"a": "ATG" + exons["a"], "e": exons["e"] + "TAA"}


def mutate_codons(rng, exons, rate):
    def mutate(bases):
        codons = [bases[offset : offset + 3] for offset in range(0, len(bases), 3)]
        return "".join(
            [codons[0], *(rng.choice(SENSE_CODONS) if rng.random() < rate else c for c in codons[1:-1]), codons[-1]]
        )

    return {name: mutate(bases) for name, bases in exons.items()}


def add_errors(rng, bases, rate):
    return "".join(
        rng.choice(["", rng.choice("ACGT"), base + rng.choice("ACGT")]) if rng.random() < rate else base
        for base in bases
    )


def assert_isoforms_recovered(paths):
    """Transcripts are named ISOFORM.COPY, and must have the same columns exactly if they are of one isoform."""
    pairs = {(name.split(".")[0], path) for (_, name), path in paths.items()}
    assert len(pairs) == len({isoform for isoform, _ in pairs}) == len({path for _, path in pairs}), pairs


@pytest.fixture
def tree_path(tmp_path):
    return write_files(tmp_path, {}) / "tree.nwk"


@pytest.mark.parametrize(
    ("write_source", "description"),
    [(write_sequences, "sequences alone"), (write_coordinates, "shared reference"), (write_clusters, "ExOrthist")],
)
def test_each_source_builds_a_family_directory(tmp_path, capsys, write_source, description):
    directory = write_source(tmp_path / "in")
    assert get_paths(build_exons(directory)) == EXPECTED_PATHS
    assert main(["exons", str(directory), "-o", str(tmp_path / "out")]) == 0
    assert description in capsys.readouterr().out
    assert read_family(tmp_path / "out").exon_lengths[1] == 90


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("divergence", [0.02, 0.35])
def test_coding_sequences_of_one_structure_have_the_same_columns(tree_path, seed, divergence):
    rng = random.Random(seed)
    exons = simulate_exons(rng)
    genes = {"A": exons, "B": mutate_codons(rng, exons, divergence)}
    sequences = {
        gene: {name: "".join(map(genes[gene].get, path)) for name, path in rng.sample(sorted(ISOFORMS.items()), 3)}
        for gene in genes
    }
    assert_isoforms_recovered(get_paths(build_exons(sequences, tree_path)))


def test_an_exon_that_only_one_gene_has_is_cut_out(tree_path):
    exons = simulate_exons(random.Random(0))
    sequences = {gene: {"t": "".join(map(exons.get, path))} for gene, path in (("A", "abe"), ("B", "ae"))}
    assert get_paths(build_exons(sequences, tree_path)) == {("A", "t"): "e1 e2 e3", ("B", "t"): "e1 e3"}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("utrs", [False, True])
def test_errors_ragged_ends_tails_and_orientation_are_not_exons(tree_path, seed, utrs):
    rng = random.Random(seed)
    exons, (utr5, utr3) = simulate_exons(rng), ("".join(rng.choices("ACT", k=120)) for _ in range(2))

    def make_read(path, copy):
        bases = utr5[rng.randrange(90) :] + "".join(map(exons.get, path)) + utr3[: rng.randint(30, 120)]
        bases = add_errors(rng, bases, 0.005) + "A" * rng.choice([0, 25])
        return reverse_complement(bases) if (path, copy) == ("acde", 0) else bases

    sequences = {
        gene: {f"{name}.{copy}": make_read(path, copy) for name, path in ISOFORMS.items() for copy in range(3)}
        for gene in "AB"
    }
    paths = get_paths(build_exons(sequences, tree_path, Rules(utrs=utrs)))
    assert len(paths) == 24
    assert_isoforms_recovered(paths)


def test_a_frameshift_in_one_of_two_reads_is_corrected(tmp_path):
    directory = write_sequences(tmp_path / "in")
    text = (directory / "A.fa").read_text()
    for offset in 60, len(text) - 80:
        (directory / "A.fa").write_text(text[:offset] + text[offset + 1 :])
        assert get_paths(build_exons(directory)) == EXPECTED_PATHS


def test_a_frameshift_in_two_of_three_reads_is_corrected():
    rng = random.Random(0)
    cds = "ATG" + make_codons(rng, 250) + "TAA"
    shifted = cds[:300] + cds[301:]
    reads = {
        f"read.{index}": "CCT" * (9 + index) + bases + "CTT" * 9 for index, bases in enumerate([cds, shifted, shifted])
    }
    assert list(build_exons({"A": reads, "B": {"cds": cds}}).family.exon_lengths) == [len(cds)]


def test_a_read_of_the_utr_is_not_given_the_reading_frame_of_another():
    rng = random.Random(0)
    cds, utr = "ATG" + make_codons(rng, 100) + "TAA", "".join(rng.choices("ACT", k=300))
    reads = {"full": "CCT" * 9 + cds + utr, "tail": cds[-30:] + utr}
    [entry] = build_exons({"A": reads, "B": {"cds": cds}}).left_out
    assert entry[:3] == ("A", "tail", "incomplete")


def test_clustered_substitutions_between_gene_copies_are_not_exons():
    cds = "ATG" + make_codons(random.Random(0), 200) + "TAA"
    bases = list(cds)
    for offset in 60, 120, 480, *range(300, 330, 4):
        bases[offset] = "G" if bases[offset] == "C" else "C"
    transcripts = {"copy1": cds, "copy2": "".join(bases)}
    assert set(get_paths(build_exons({"A": transcripts, "B": transcripts})).values()) == {"e1"}


def test_acceptors_three_bases_apart_are_two_isoforms(tree_path):
    exons = simulate_exons(random.Random(3))
    transcripts = {"with": exons["a"] + "CAG" + exons["e"], "without": exons["a"] + exons["e"]}
    assert_isoforms_recovered(get_paths(build_exons({"A": transcripts, "B": transcripts}, tree_path)))


def test_map_coordinates_are_in_the_transcript(tmp_path):
    rows = [row for row in build_exons(write_sequences(tmp_path / "in")).exon_map if row[:2] == ("A", "long")]
    assert (rows[0].start, rows[1].start, rows[1].end - rows[1].start, rows[2].end) == (1, rows[0].end + 1, 89, 336)


def test_coordinates_on_the_reverse_strand_with_a_stray_transcript(tmp_path):
    directory = write_coordinates(tmp_path / "in")
    replace_text(directory / "exons.csv", "+", "-")
    with (directory / "exons.csv").open("a") as file:
        file.write("chr1,51,173,antisense,+,A\nchr1,51,173,ragged,-,A\nchr1,258,350,ragged,-,A\n")
    built_table = build_exons(directory / "exons.csv")
    assert get_paths(built_table) == EXPECTED_PATHS
    assert built_table.exon_map[0][-2:] == (432, 554)
    assert [entry[1:3] for entry in built_table.left_out] == [("antisense", "faulty"), ("ragged", "incomplete")]


def test_unclustered_exons_have_own_columns_and_other_splice_sites_are_variants(tmp_path):
    directory = write_clusters(tmp_path / "in", SPANS | {"donor": [(51, 185), (432, 554)]})
    replace_text(directory / "EX_clusters.tab", "GF_1.001\tg1", "GF_2.001\tother")
    paths = get_paths(build_exons(directory))
    assert paths["A", "short"] == paths["B", "short"] == "e1 e4"
    assert {paths["A", "long"], paths["B", "long"]} == {"e1 e2 e4", "e1 e3 e4"}
    assert paths["A", "donor"] == paths["B", "donor"] == "e1=d+12 e4"


@pytest.mark.parametrize(
    ("write_source", "name", "old", "new", "expected_message"),
    [
        (write_sequences, "A.fa", "ATG", "MEF", "line 2: transcript 'long' has 'E'"),
        (write_sequences, "A.fa", ">short", ">long", "line 3: two different sequences"),
        (write_sequences, "A.fa", ">long", ">empty\n>long", "line 1: transcript 'empty' has no bases"),
        (write_sequences, "genes.tsv", "B\t", "C\t", "line 3: gene 'g1' has neither"),
        (write_coordinates, "exons.csv", "258,347", "100,347", "line 3: this exon of 'long' overlaps"),
        (write_coordinates, "exons.csv", "51,173", "0,173", "line 2: start must be from 1"),
        (write_coordinates, "exons.csv", "347,long", "347,LONG", "line 3: 'LONG' and 'long' look like two spellings"),
        (write_coordinates, "exons.csv", "+,B", "-,B", "every transcript of 'B'"),
        (write_clusters, "EX_clusters.tab", "g1", "g2", "no row has the GeneID"),
        (write_clusters, "EX_clusters.tab", "chr1:258-347", "258", "line 4: Coordinate must have"),
    ],
)
def test_invalid_input_names_its_cause(tmp_path, write_source, name, old, new, expected_message):
    directory = write_source(tmp_path / "in")
    replace_text(directory / name, old, new)
    with pytest.raises(InputError, match=expected_message):
        build_exons(directory)
