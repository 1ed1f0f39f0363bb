import random

import pytest
from annotation_files import build_gene, write_gene_list
from shared_data import SHARED_DATA_DIRECTORY, requires_shared_data
from simulated_genomes import generate_codons

from splicewood import InputError, ListedGene, Rules, build_exons
from splicewood.app.cli import main

RNG = random.Random(5)
FIRST, MIDDLE, LAST = (generate_codons(RNG, 40) for _ in range(3))
COMPLETE = {"a": "ATG" + FIRST, "b": MIDDLE, "c": LAST + "TAA"}


def write_family(directory, blocks, transcripts=None, dialect="ensembl.gff3"):
    """Write gene g, with `blocks`, and its complete ortholog h."""
    genes = [
        build_gene(random.Random(3), "g", blocks, transcripts or {"t": " ".join(name.lstrip("+") for name in blocks)}),
        build_gene(random.Random(2), "h", COMPLETE, {"u": "a b c"}),
    ]
    return write_gene_list(directory / "in", genes, "(g:1,h:1);", dialect)


def get_protein(built, gene):
    return "".join(row.protein for row in built.alignments if row.gene == gene).replace(".", "")


@pytest.mark.parametrize(
    ("blocks", "exception"),
    [
        (COMPLETE | {"a": "CTG" + FIRST}, "a first codon other than ATG"),
        (COMPLETE | {"a": FIRST[9:]}, "a first codon other than ATG"),
        (COMPLETE | {"b": "TAG" + MIDDLE[3:]}, "an internal stop codon"),
        (COMPLETE | {"c": LAST}, "no final stop codon"),
    ],
)
def test_irregular_coding_sequence_as_long_as_its_ortholog_is_kept(tmp_path, blocks, exception):
    built = build_exons(write_family(tmp_path, blocks))
    assert (built.left_out, built.coding_exceptions) == ((), ((exception, 1),))


@pytest.mark.parametrize(
    ("blocks", "reason"),
    [
        ({"b": "CTG" + MIDDLE, "c": COMPLETE["c"]}, "no start codon, and the protein of h has 40 more residues"),
        ({"a": COMPLETE["a"], "b": MIDDLE}, "no stop codon, and the protein of h has 40 more residues"),
        ({"a": "ATG" + "TAGGCT" * 30}, "30 stop codons inside and none at its end"),
    ],
)
def test_partial_coding_sequence_is_left_out(tmp_path, blocks, reason):
    [entry] = build_exons(write_family(tmp_path, blocks)).left_out
    assert reason in entry.reason


@pytest.mark.parametrize("shift", [1, -1])
def test_programmed_frameshift_keeps_the_reading_frame(tmp_path, shift):
    middle = MIDDLE[:60] + "A" + MIDDLE[60:] if shift > 0 else MIDDLE[:60] + MIDDLE[61:]
    directory = write_family(tmp_path, COMPLETE | {"b": middle})
    path = directory / "species_g.ensembl.gff3"
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    row = [row for row in rows if row[2:3] == ["CDS"]][1]
    rows.append([*row[:3], str(int(row[3]) + 60 + shift), *row[4:]])
    row[4] = str(int(row[3]) + 59)
    path.write_text("\n".join(map("\t".join, rows)))
    built = build_exons(directory)
    ortholog = get_protein(built, "h")
    assert get_protein(built, "g") == (ortholog if shift > 0 else ortholog[:61] + ortholog[62:])
    assert built.coding_exceptions == (("a frameshift", 1),)


def test_genetic_code_applies_to_one_species(tmp_path, capsys):
    blocks = {"a": COMPLETE["a"], "b": "TAATAG" + MIDDLE[6:], "c": LAST + "TGA"}
    directory = write_family(tmp_path, blocks, dialect="stringtie.gtf")
    assert len(get_protein(build_exons(directory), "g")) < 100
    built = build_exons(directory, rules=Rules(species_genetic_codes={"Species_G": "ciliate nuclear"}))
    assert get_protein(built, "g")[41:43] == "QQ"
    assert get_protein(built, "h").endswith("*")
    assert main(["exons", str(directory), "-o", str(tmp_path / "out"), "--genetic-code", "species_g=6"]) == 0
    assert "1 transcript with genetic code 6" in capsys.readouterr().out
    with pytest.raises(InputError, match="a genetic code is set for 'okapi'"):
        build_exons(directory, rules=Rules(species_genetic_codes={"okapi": 6}))
    with pytest.raises(InputError, match="genetic_code must be the name or number"):
        Rules(genetic_code=7)


@requires_shared_data
def test_support_levels_exclude_nothing_by_default():
    built = build_exons(SHARED_DATA_DIRECTORY / "thoraxe/CAMK2A")
    assert "poorly supported" not in {entry.rule for entry in built.left_out}
    assert any(row.support_level == 5 and row.species == "mus_musculus" for row in built.transcripts)


@requires_shared_data
@pytest.mark.parametrize("fly_gene", ["FBgn0005427", "FBgn0037098", "FBgn0038294"], ids=["ewg", "Wnk", "Mf"])
def test_insect_families_keep_every_transcript(fly_gene):
    directory = SHARED_DATA_DIRECTORY / "genomes/insects"
    header, *rows = (line.split("\t")[1:] for line in (directory / "Orthogroups.tsv").read_text().splitlines())
    genes = [
        ListedGene(species, gene, directory / f"{species}.gtf.gz", directory / f"{species}.fa.gz")
        for species, gene in zip(header, next(row for row in rows if fly_gene in row), strict=True)
    ]
    built = build_exons(genes, directory / "species.nwk")
    assert (len(built.family.tree.leaves), built.left_out) == (3, ())
