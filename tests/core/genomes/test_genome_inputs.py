"""Every way to give the same orthogroups and species yields the same genes, and a fault costs only what it touches."""

import gzip
import random
import re
from contextlib import ExitStack

import pytest
from annotation_files import format_fasta
from genome_directories import format_orthogroups, splice_transcript
from simulated_genomes import generate_bases

import splicewood as sw
from splicewood.genomes import extraction
from splicewood.genomes.genome_set import GenomeSet
from splicewood.genomes.layout import is_genome_directory, match_species

SPECIES = ["human", "mouse", "dog"]


def load_directory(directory, orthogroups=None):
    """Return the builder or error of each family by name, the problems, and the summary."""
    job, builders = sw.Job(), {}
    genomes = GenomeSet(directory, sw.Rules(), sw.ReadOptions(), orthogroups, None, job)
    with ExitStack() as cleanup:
        for entry in genomes.make_plan(cleanup, 2, job).entries:
            try:
                builders[entry.name] = entry.load().content
            except sw.InputError as error:
                builders[entry.name] = str(error)
        return builders, list(genomes.iterate_problems()), genomes.summarise_inputs()


def list_genes(directory):
    builders, problems, _ = load_directory(directory)
    assert not problems
    return sorted([member.gene.decompress() for member in builder.members] for builder in builders.values())


def list_members(families, format_name=lambda gene: gene.name):
    return {f"OG{n}": [(species, format_name(gene)) for species, gene in genes] for n, genes in enumerate(families, 1)}


def format_rows(families, header, separator="\t"):
    rows = [[name, *member] for name, members in list_members(families).items() for member in members]
    return header + "".join(separator.join(row) + "\n" for row in sorted(rows, key=lambda row: row[1]))


def format_hierarchical(families):
    lines = format_orthogroups(list_members(families), SPECIES).splitlines(keepends=True)
    header = lines[0].replace("Orthogroup", "HOG\tOG\tGene Tree Parent Clade")
    return header + "".join(re.sub(r"^OG(\d)", r"N0.HOG\1\tOG\1\tn0", line) for line in lines[1:])


def format_homologies(families):
    text = "gene_stable_id\tprotein_stable_id\tspecies\tidentity\thomology_type\thomology_gene_stable_id\t"
    text += "homology_protein_stable_id\thomology_species\n"
    for (_, human), *others in families:
        text += "".join(
            f"{human.name}\tp\thuman\t9\tortholog_one2one\t{gene.name}\tp\t{name}\n" for name, gene in others
        )
        # Neither a paralog nor a species without files may join two families.
        text += f"{human.name}\tp\thuman\t9\twithin_species_paralog\tHUMAN00001\tp\thuman\n"
        text += f"{human.name}\tp\thuman\t9\tortholog_one2many\tFLY1\tp\tfly\n"
    return text


def format_biomart(families):
    rows = (",".join(gene.name for _, gene in genes) + ",ortholog_one2one\nHUMAN9,,,\n" for genes in families)
    return "Gene stable ID,Mouse gene stable ID,Dog gene stable ID,Dog homology type\n" + "".join(rows)


def format_wide(format_name):
    return lambda families: format_orthogroups(list_members(families, format_name), SPECIES)


@pytest.mark.parametrize(
    ("file_name", "format_table"),
    [
        ("N0.tsv", format_hierarchical),
        ("OrthoFinder/Results_Jan01/Phylogenetic_Hierarchical_Orthogroups/N0.tsv", format_hierarchical),
        ("Compara.115.protein_default.homologies.tsv.gz", format_homologies),
        ("mart_export.txt", format_biomart),
        ("families.csv", lambda families: format_rows(families, "My families\n\nFamily,Species,Gene ID\r\n", ",")),
        ("families.txt", lambda families: format_rows(families, "").replace("human", "Human.", 1)),
        ("orthogroups.tsv", lambda families: format_wide(lambda gene: gene.name)(families).removeprefix("Orthogroup")),
        ("Orthogroups.tsv", format_wide(lambda gene: ", ".join(gene.exons))),
        ("Orthogroups.tsv", format_wide(lambda gene: f"{gene.name}t0p")),
        ("Orthogroups.tsv", format_wide(lambda gene: f"transcript_{gene.name}t0.p1")),
        ("Orthogroups.tsv", format_wide(lambda gene: f"lcl|{gene.name}t0")),
    ],
)
def test_orthogroup_formats_give_the_same_genes(directory, families, file_name, format_table):
    expected = list_genes(directory)
    assert len(expected) == 4 and all(len(genes) == 3 for genes in expected)
    (directory / "Orthogroups.tsv").unlink()
    assert not is_genome_directory(directory)
    path, data = directory / file_name, format_table(families).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    assert is_genome_directory(directory) and list_genes(directory) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Orthogroup\thuman\tdog\n", "no orthogroups"),
        ("OG1\tHUMAN00001\tDOG00001\n", "line 1: expected a header"),
        ("human\tmouse\tdog\nHUMAN00001\tMOUSE00001\tDOG00001\n", "line 1: the first column must"),
        ("family\tgene\nOG1\tHUMAN00001\n", "needs a species column"),
        ("Orthogroup\thuman\nOG1\tHUMAN00001\tDOG00001\n", "line 2: this row has more cells"),
        ("Orthogroup\thuman\tdog\n\tHUMAN00001\tDOG00001\n", "line 2: this row has no orthogroup name"),
        ("Orthogroup\tcat\tcow\nOG1\ta\tb\n", "no species of the orthogroups has its files here"),
    ],
)
def test_malformed_orthogroups_are_refused(directory, text, message):
    (directory / "Orthogroups.tsv").write_text(text)
    with pytest.raises(sw.InputError, match=message):
        load_directory(directory)


def test_files_keep_their_download_names(directory):
    expected = list_genes(directory)
    (directory / "dog").mkdir()
    for old_name, new_name in {
        "human.gtf": "Human.GRCh38.115.gtf",
        "human.fa": "Human.GRCh38.dna.primary_assembly.fa",
        "mouse.fa": "mouse_genome.fasta",
        "dog.gtf": "dog/genomic.gtf",
        "dog.fa": "dog/GCF_1.1_genomic.fna",
    }.items():
        (directory / old_name).rename(directory / new_name)
    for name in "Human.GRCh38.pep.all.fa", "Human.GRCh38.cdna.all.fa", "dog/cds_from_genomic.fna", "dog/rna.fna":
        (directory / name).write_text(">decoy\nACGT\n")
    table = directory / "Orthogroups.tsv"
    table.write_text(table.read_text().replace("human", "Human.GRCh38.pep.all"))
    assert list_genes(directory) == expected
    (directory / "Human.GRCh37.dna.toplevel.fa").write_text(">1\nACGT\n")
    with pytest.raises(sw.InputError, match=r"genome of .* could be"):
        load_directory(directory)


def test_species_that_share_a_prefix_stay_distinct():
    names = ["D.melanogaster.gtf", "d_simulans.fa", "D.yakuba.gtf"]
    assert match_species(names, ["D.melanogaster", "D. simulans"]) == {
        "D.melanogaster.gtf": "D.melanogaster",
        "d_simulans.fa": "D. simulans",
    }


def test_species_tree_must_have_every_species(directory):
    (directory / "species.nwk").write_text("(human,mouse);")
    with pytest.raises(sw.InputError, match="no leaf for 'dog'"):
        load_directory(directory)


def test_missing_gene_and_empty_orthogroup_are_named(directory):
    table = directory / "Orthogroups.tsv"
    table.write_text(table.read_text().replace("DOG00002", "DOG404") + "EMPTY\t\t\t\nAGAIN\tHUMAN00001\n")
    builders, problems, _ = load_directory(directory)
    assert builders.pop("EMPTY") == "the orthogroup is empty"
    assert [len(builder.members) for builder in builders.values()] == [3, 2, 3, 3, 1]
    assert [row[:3] for row in problems] == [
        ("OG2", "dog", "DOG404"),
        ("EMPTY", "", ""),
        ("AGAIN", "human", "HUMAN00001"),
    ]
    assert "dog.gtf" in problems[0].problem and "also in 'OG1'" in problems[2].problem


@pytest.mark.parametrize(
    ("file_name", "data", "message"),
    [
        ("dog.fa", format_fasta("1", generate_bases(random.Random(0), 40_000)).encode(), "annotation's assembly"),
        ("dog.fa", b">chr1\nACGT\n", "no sequence '1'"),
        ("dog.gtf", gzip.compress(b"1\t.\texon" * 100)[:20], "damaged"),
        ("dog.fa", None, "no file has a genome"),
    ],
    ids=["assembly", "sequence names", "truncated", "missing"],
)
def test_faulty_species_is_left_out_alone(directory, file_name, data, message):
    (directory / file_name).write_bytes(data) if data else (directory / file_name).unlink()
    builders, problems, summary = load_directory(directory)
    assert all([member.gene.species for member in item.members] == ["human", "mouse"] for item in builders.values())
    assert [row.species for row in problems] == ["dog"] * 4
    assert list(summary.species_warnings) == ["dog"] and message in summary.species_warnings["dog"]


def test_reader_processes_give_the_same_genes(directory, monkeypatch):
    expected = list_genes(directory)
    monkeypatch.setattr(extraction, "_MAX_IN_PROCESS_BYTES", 0)
    assert list_genes(directory) == expected
    job = sw.Job(lambda progress: "species done" in progress.stage and job.cancel())
    with pytest.raises(sw.StoppedError):
        sw.run_genomes(directory, directory / "out", job=job)


@pytest.mark.parametrize(
    ("header", "member", "table"),
    [
        ("PB.{g}.{t}|chr1:5-90(+)|c1", "PB.{g}.0.p1", None),
        ("TRINITY_DN{g}_c0_g1_i{t} len=5 path=[0:0-5]", "TRINITY_DN{g}_c0_g1", None),
        ("ENSCAFT0000{g}{t}.2 cdna gene:ENSCAFG00000{g}.4 gene_symbol:S{g}", "ENSCAFG00000{g}", None),
        ("ENST0000{g}{t}.1|ENSG00000{g}.1|-|-|S-201|S|900|", "ENST0000{g}0", None),
        ("XM_0000{g}{t}.1 PREDICTED: a kinase (dog) (S{g}), transcript variant X{t}, mRNA", "S{g}", None),
        ("read{g}x{t}", "locus{g}", ("dog.gene_trans_map", "", "locus{g}\tread{g}x{t}\n")),
        ("read{g}x{t}", "read{g}x0", ("tx2gene.csv", "", "read{g}x{t},locus{g}\n")),
        ("read{g}x{t}", "P{g}x0", ("dog.tsv", "Protein ID\tTranscript\tGene\n", "P{g}x{t}\tread{g}x{t}\tlocus{g}\n")),
    ],
)
def test_transcriptome_genes_come_from_headers_or_a_table(directory, families, header, member, table):
    (directory / "dog.gtf").unlink()
    sequences = [[splice_transcript(genes[2][1], name) for name in genes[2][1].exons] for genes in families]
    keys = [({"g": g, "t": t}, bases) for g, items in enumerate(sequences, 1) for t, bases in enumerate(items)]
    (directory / "dog.fa").write_text("".join(f">{header.format(**key)}\r\n{bases}\r\n" for key, bases in keys))
    if table:
        (directory / table[0]).write_text(table[1] + "".join(table[2].format(**key) for key, _ in keys))
    orthogroups = {f"OG{g}": [("dog", member.format(g=g))] for g in range(1, 5)}
    (directory / "Orthogroups.tsv").write_text(format_orthogroups(orthogroups, ["dog"]))
    builders, problems, summary = load_directory(directory)
    actual = [list(item.members[0].gene.decode_sequenced().transcripts.values()) for item in builders.values()]
    assert actual == sequences and max(map(len, actual)) > 1 and not problems and not summary.species_warnings


def test_genome_without_annotation_is_not_read_as_a_transcriptome(directory):
    (directory / "dog.gtf").unlink()
    (directory / "dog.fa").write_text(">1\n" + ("ACGT" * 20 + "\n") * 100_000)
    assert "seems to be a genome" in load_directory(directory)[2].species_warnings["dog"]


def test_transcriptome_without_genes_is_reported(directory):
    (directory / "dog.gtf").unlink()
    (directory / "dog.fa").write_text(">DOG00001\nATGGCTTAA\n>other\nATGGCATAA\n")
    (directory / "dog.biotypes.tsv").write_text("DOG00001\tcoding\nother\tcoding\n")
    (directory / "dog.tsv").write_text("name\tTPM\nDOG00001\t5\nother\t5\n")
    (directory / "dog.notes.txt").touch()
    assert "each transcript of dog.fa is taken as a gene" in load_directory(directory)[2].species_warnings["dog"]


@pytest.mark.parametrize(
    ("file_name", "prefix"),
    [
        ("Resolved_Gene_Trees/OG1_tree.txt", ""),
        ("Resolved_Gene_Trees/Resolved_Gene_Trees.txt", "OG0: (a,b);\nOG1: "),
        ("trees/OG1.fa.treefile", ""),
    ],
)
def test_given_gene_tree_replaces_the_species_tree(directory, families, file_name, prefix):
    (directory / "Orthogroups.tsv").unlink()
    (directory / "N0.tsv").write_text(format_hierarchical(families))
    for name, text in (
        ("Gene_Trees/OG1_tree.txt", "((DOG00001,MOUSE00001),HUMAN00001);"),
        (file_name, prefix + "((dog_DOG00001t0p:1,human_HUMAN00001t0p:1):1,mouse_MOUSE00001t0p:2);\n"),
    ):
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text)
    builders = load_directory(directory)[0]
    assert "DOG00001+HUMAN00001" in builders["N0.HOG1"].build_table().family.tree.names
    assert "human+mouse" in builders["N0.HOG2"].build_table().family.tree.names
