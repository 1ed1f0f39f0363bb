import pytest
from annotation_files import format_annotation, format_fasta
from simulated_genomes import simulate_genomes

import splicewood as sw
from splicewood.layout.labels import Labels
from splicewood.layout.options import FigureOptions

TABLES = {
    "cat.quant.sf": "Name\tLength\tEffectiveLength\tTPM\tNumReads\n{t}0\t900\t700\t30\t5\n{t}1\t90\t70\t10\t50\n",
    "cat/liver/quant.sf": "Name\tLength\tEffectiveLength\tTPM\tNumReads\n{t}0\t900\t700\t30\t5\n{t}1\t90\t70\t10\t50\n",
    "cat.abundance.tsv": "target_id\tlength\teff_length\test_counts\ttpm\n{t}0\t9\t7\t1\t30\n{t}1\t9\t7\t5\t10\n",
    "cat.transcript_model_tpm.tsv": "#feature_id\tTPM\n{t}0\t30.0\n{t}1\t10.0\n__unassigned\t70\n",
    "cat.transcript_counts.tsv": "#feature_id\tcount\n{t}0\t3.00\n{t}1\t1.00\n__ambiguous\t70\n",
    "cat_counts_matrix.tsv": "ids\ts1_a_b1\ts2_a_b1\n{t}0_{g}\t1.0\t500\n{t}1_{g}\t1.0\t0\n",
}


@pytest.fixture(scope="module")
def genes():
    for seed in range(100):
        genes, _ = simulate_genomes(seed, genes=2, exons=6)
        if all(len(set(map(tuple, gene.exons.values()))) == len(gene.exons) == 3 for gene in genes):
            return dict(zip(("cat", "dog"), genes, strict=True))
    raise AssertionError("no seed gives two genes with three distinct transcripts")


@pytest.fixture
def directory(genes, tmp_path):
    for species, gene in genes.items():
        (tmp_path / f"{species}.gtf").write_text(format_annotation(gene, "ensembl.gtf"))
        (tmp_path / f"{species}.fa").write_text(format_fasta("1", gene.genome))
    (tmp_path / "genes.tsv").write_text("species\tgene\ncat\tg0\ndog\tg1\n")
    return tmp_path


def write_abundances(directory, name, gene="g0", template=None):
    (directory / name).parent.mkdir(parents=True, exist_ok=True)
    (directory / name).write_text((template or TABLES[name]).format(t=f"{gene}t", g=gene))


@pytest.mark.parametrize("name", TABLES)
def test_tables_give_isoform_fractions(directory, name):
    write_abundances(directory, name)
    write_abundances(directory, "cat.gene_tpm.tsv", template="#feature_id\tTPM\n{g}\t40\n")
    fractions = [row.isoform_fraction for row in sw.build_exons(directory).transcripts]
    assert fractions == [0.75, 0.25, 0, None, None, None]


def test_fractions_reach_tables_and_labels(directory):
    write_abundances(directory, "cat.quant.sf")
    sw.write_exons(sw.build_exons(directory), directory / "out")
    family = sw.read_family(directory / "out")
    rows = {row.transcript: row for row in sw.list_isoforms(sw.infer_orthologs(family))}
    assert [(rows[name].tpm, rows[name].major) for name in ("g0t0", "g0t1", "g1t0")] == [
        (30, True),
        (10, False),
        (None, None),
    ]
    assert rows["g0t0"].sequence_id == "1" and rows["g0t0"].start < rows["g0t0"].end
    assert Labels(family, FigureOptions()).format_row(0).endswith("g0t0 · 75%")


def test_filters_apply_to_all_species_or_none(directory):
    write_abundances(directory, "cat.quant.sf")
    with pytest.raises(sw.InputError, match="all species alike, but there is none for 'dog'"):
        sw.build_exons(directory, rules=sw.Rules(min_isoform_fraction=0.1))
    write_abundances(directory, "dog.quant.sf", "g1", TABLES["cat.quant.sf"])
    for rules, expected in (sw.Rules(min_isoform_fraction=0.25), "0101"), (sw.Rules(min_tpm=1000), "00"):
        built = sw.build_exons(directory, rules=rules)
        assert "".join(row.transcript[-1] for row in built.transcripts) == expected
        assert {entry.rule for entry in built.left_out} == {"low expression"}
        assert built.transcripts[0].isoform_fraction == 0.75


def test_table_of_other_transcripts_is_not_read_as_zeros(directory):
    write_abundances(directory, "cat.quant.sf", "other")
    assert {row.tpm for row in sw.build_exons(directory).transcripts} == {None}
    (directory / "genes.tsv").write_text("species\tgene\texpression\ncat\tg0\tcat.quant.sf\ndog\tg1\t\n")
    with pytest.raises(sw.InputError, match=r"no table of abundances here has the transcripts of cat\.gtf"):
        sw.build_exons(directory)


def test_bad_abundance_names_its_line(directory):
    write_abundances(directory, "cat.tpm.tsv", template="transcript_id\tTPM\n{t}0\t3\n{t}1\t-1\n")
    with pytest.raises(sw.InputError, match=r"cat\.tpm\.tsv, line 3: TPM must be a number of at least 0"):
        sw.build_exons(directory)
