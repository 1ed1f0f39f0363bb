import gzip
import random
import re

import pytest
from annotation_files import DIALECTS, build_gene, format_annotation, write_ensembl, write_gene_list
from shared_data import SHARED_DATA_DIRECTORY, requires_shared_data
from simulated_genomes import SimulatedGene, generate_bases, generate_codons, reverse_complement, simulate_genomes

from splicewood import (
    InputError,
    Job,
    ListedGene,
    ReadOptions,
    Rules,
    StoppedError,
    build_exons,
    read_family,
    write_exons,
)
from splicewood.exons import genome, streaming
from splicewood.exons.annotation import to_genomic
from splicewood.exons.sources import read_annotations
from splicewood.io.exon_evidence import read_alignments
from splicewood.io.family_documents import family_from_dict, family_to_dict

GENES, TREE = simulate_genomes(7, genes=4, exons=6)


def get_locations(built):
    return [(row.gene, row.transcript, row.exon, row.start, row.end) for row in built.exon_map]


def edit_file(path, pattern, new, count=0):
    text, substitution_count = re.subn(pattern, new, path.read_text(), count=count)
    assert substitution_count
    path.write_text(text)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return build_exons(write_ensembl(tmp_path_factory.mktemp("ensembl"), GENES, TREE))


@pytest.fixture
def input_directory(tmp_path):
    return write_gene_list(tmp_path / "in", GENES, TREE)


@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_matches_the_ensembl_directory(tmp_path, expected, dialect, is_compressed):
    built = build_exons(write_gene_list(tmp_path / "in", GENES, TREE, dialect, is_compressed))
    assert built.family == expected.family
    assert get_locations(built) == get_locations(expected)
    assert built.exon_map == expected.exon_map or not dialect.startswith("ensembl")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_gene_symbols_resolve_in_shuffled_annotations(tmp_path, expected, dialect, monkeypatch):
    monkeypatch.setattr(streaming, "_CHUNK_BYTES", 1000)
    input_directory = write_gene_list(tmp_path / "in", GENES, TREE.replace("g", "Species_g"), dialect)
    for gene, other in zip(GENES, GENES[::-1], strict=True):
        lines = (
            format_annotation(gene, dialect) + format_annotation(other, dialect).replace("Sym1", "Sym10")
        ).splitlines()
        random.Random(0).shuffle(lines)
        (input_directory / f"species_{gene.name}.{dialect}").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    edit_file(input_directory / "genes.tsv", r"\tg\d", "\tSYM1")
    built = build_exons(input_directory)
    assert {row.gene for row in built.exon_map} == {f"species_{gene.name}_SYM1" for gene in GENES}
    assert [location[1:] for location in get_locations(built)] == [location[1:] for location in get_locations(expected)]


def test_existing_fasta_index_is_used_and_none_is_written(input_directory, expected, monkeypatch):
    monkeypatch.setattr(streaming, "_CHUNK_BYTES", 500)
    path = input_directory / "species_g0.fa"
    offset = path.read_text().index("\n", path.read_text().index(">1")) + 1
    path.with_suffix(".fa.fai").write_text(f"1\t{len(GENES[0].genome)}\t{offset}\t60\t61\n")
    edit_file(input_directory / "species_g1.fa", "aa\n", "aa")
    original_paths, scanned, read_sequentially = set(input_directory.iterdir()), [], genome._read_sequentially
    monkeypatch.setattr(
        genome, "_read_sequentially", lambda path, *args: scanned.append(path.stem) or read_sequentially(path, *args)
    )
    listed = [
        ListedGene(
            "",
            gene.name,
            input_directory / f"species_{gene.name}.ensembl.gtf",
            input_directory / f"species_{gene.name}.fa",
        )
        for gene in GENES
    ]
    assert build_exons(listed, input_directory / "tree.nwk").exon_map == expected.exon_map
    assert scanned == ["species_g1", "species_g2", "species_g3"]
    assert set(input_directory.iterdir()) == original_paths


@pytest.mark.parametrize(
    ("file", "pattern", "new", "message"),
    [
        ("species_g1.fa", ">1", ">chr1", "no sequence '1', on which gene 'g1' lies. The file has 'chr1'"),
        ("species_g1.fa", r"(?s).{900}\Z", "\n", r"gene 'g1' reaches base [\d,]+ of sequence '1', which ends at"),
        ("species_g1.fa", ">", "", "not a FASTA file"),
        ("genes.tsv", "\tg2", "\tMAPK99", "species_g2.ensembl.gtf: no gene has the identifier or name 'MAPK99'"),
        ("genes.tsv", "species_g2", "okapi", "line 4: the annotation of 'okapi' was not found"),
        ("genes.tsv", r"\Z", "species_g0\tSym1\n", "gene 'g0' is listed twice"),
        ("species_g1.ensembl.gtf", r"\texon\t\d+", "\texon\tten", "line 4: 'ten' is not a coordinate"),
        (
            "species_g1.ensembl.gtf",
            r'(transcript_id "g1t0)".*',
            r"\1",
            "line 3: the value of transcript_id has no closing",
        ),
        ("species_g1.ensembl.gtf", "\t", " ", "not GTF or GFF3"),
        ("tree.nwk", "g3", "other", "not in the tree: 'g3'"),
    ],
)
def test_invalid_gene_list_input_raises_specific_error(input_directory, file, pattern, new, message):
    edit_file(input_directory / file, pattern, new)
    with pytest.raises(InputError, match=message):
        build_exons(input_directory)


def test_reading_can_be_cancelled(input_directory):
    job = Job(lambda progress: job.cancel())
    with pytest.raises(StoppedError):
        read_annotations(input_directory, ReadOptions(), job)


def test_truncated_gzip_file_raises_input_error(input_directory):
    path = input_directory / "species_g1.ensembl.gtf"
    path.write_bytes(gzip.compress(path.read_bytes())[:-30])
    with pytest.raises(InputError, match="truncated"):
        build_exons(input_directory)


@pytest.mark.parametrize(
    ("file", "pattern", "new", "message"),
    [
        ("sequences.fasta", "g0x", "lost", "no sequence for exon 'g0x"),
        ("sequences.fasta", "\n[ACGT]", "\n", "bases here, and"),
        ("exonstable.tsv", r"\t-?1\t", "\tplus\t", "line 2: Strand is 'plus'"),
    ],
)
def test_invalid_ensembl_input_raises_specific_error(tmp_path, file, pattern, new, message):
    edit_file(write_ensembl(tmp_path, GENES, TREE) / "Ensembl" / file, pattern, new)
    with pytest.raises(InputError, match=message):
        build_exons(tmp_path)


def test_the_tree_is_pruned_and_unmatched_genes_are_dropped(input_directory):
    (input_directory / "tree.nwk").write_text("((g0t0p:1,stranger:1):1,(G1:1,g2:1)[&&NHX:D=Y]:1);")
    built = build_exons(input_directory, options=ReadOptions(drop_unmatched=True))
    tree = built.family.tree
    assert {tree.names[leaf]: tree.lengths[leaf] for leaf in tree.leaves} == {"g0": 2, "g1": 1, "g2": 1}
    assert {(entry.gene, entry.rule) for entry in built.left_out} == {("g3", "not in the tree")}
    write_exons(built, input_directory.parent / "out")
    assert read_family(input_directory.parent / "out").tree == tree
    assert any(tree.duplications)


def test_family_lengths_and_alignments_round_trip(expected, tmp_path):
    write_exons(expected, tmp_path)
    family = read_family(tmp_path)
    assert family == expected.family
    assert family_from_dict(family_to_dict(family)).exon_lengths == expected.family.exon_lengths != ()
    assert tuple(row for rows in read_alignments(family).values() for row in rows) == expected.alignments
    for row in expected.alignments:
        location = next(
            location for location in expected.exon_map if (location.gene, location.exon) == (row.gene, row.exon)
        )
        assert row.bases.replace(".", "") == GENES[int(row.gene[1])].get_sequence(location.start, location.end)
    edit_file(tmp_path / "exons.tsv", "e1 ", "e0 ")
    assert read_family(tmp_path).exon_lengths == ()
    with pytest.raises(InputError, match="has changed"):
        read_alignments(family)


def test_only_generated_output_is_overwritten(input_directory, tmp_path):
    built = build_exons(input_directory)
    for _ in range(2):
        write_exons(built, tmp_path / "out")
    with pytest.raises(InputError, match="is an input"):
        write_exons(built, input_directory)
    (tmp_path / "exons.tsv").write_text("mine")
    with pytest.raises(InputError, match="not overwritten"):
        write_exons(built, tmp_path)
    assert (tmp_path / "exons.tsv").read_text() == "mine"


def build_defective_gene():
    rng = random.Random(3)
    blocks = {
        "a": "ATG" + generate_codons(rng, 40),
        "b": "GCT" + generate_codons(rng, 9),
        "m": "ATG" + generate_codons(rng, 40),
    }
    blocks |= {
        "+gap": "GCA",
        "+c": generate_codons(rng, 30),
        "s": "GCTTAGGCT",
        "z": generate_codons(rng, 20) + "TAA",
        "+u": generate_bases(rng, 40),
    }
    paths = {"whole": "a b m gap c z", "late": "b m gap c z", "early": "a b", "weak": "a z", "inner": "m gap c z"}
    paths |= {"patched": "a m c z", "stopped": "a s z", "retained": "a b z"}
    return build_gene(rng, "g", blocks, paths, {"retained": None})


@pytest.mark.parametrize(
    ("rules", "accepted"),
    [
        ({}, ""),
        ({"max_tsl": 5}, "weak"),
        ({"min_intron": 0}, "patched"),
        ({"non_coding": True}, "retained"),
        ({"keep_incomplete": True}, "late early"),
    ],
)
def test_each_rejected_transcript_has_a_reason(tmp_path, rules, accepted):
    reasons = {
        "late": "it has no start codon",
        "early": "it has no stop codon",
        "weak": "its support level is 5, and the worst allowed is 3",
        "patched": "it has an intron of 3 nt, and the shortest allowed is 10",
        "retained": "its biotype is retained_intron",
    }
    input_directory = write_ensembl(
        tmp_path, [build_defective_gene()], "(g:1,h:1);", {"weak": "5 (assigned to previous version 1)"}
    )
    rules = Rules(**{"max_tsl": 3} | rules)
    actual = {entry.transcript: entry.reason for entry in build_exons(input_directory, rules=rules).left_out}
    assert actual == {name: reason for name, reason in reasons.items() if name not in accepted.split()}


def test_truncation_is_detected_from_tags_and_other_isoforms(tmp_path):
    def get_reason(input_directory):
        return {entry.transcript: entry.reason for entry in build_exons(input_directory).left_out}.get("inner")

    assembled = write_gene_list(tmp_path / "a", [build_defective_gene()], "(g:1,h:1);", "stringtie.gtf")
    assert get_reason(assembled).startswith("it is a fragment of")
    tagged = write_gene_list(tmp_path / "b", [build_defective_gene()], "(g:1,h:1);")
    assert get_reason(tagged) is None
    edit_file(tagged / "species_g.ensembl.gtf", '"inner";', '"inner"; tag "basic"; tag "cds_start_NF";')
    assert get_reason(tagged) == "the start of its coding sequence was not found"


@requires_shared_data
@pytest.mark.parametrize("dialect", ["ensembl.gtf", "refseq.gff3"])
def test_real_genes_give_equal_tables_from_both_readers(tmp_path, dialect):
    annotations, genes, shifts = read_annotations(SHARED_DATA_DIRECTORY / "thoraxe/MAPK8", ReadOptions(), Job()), [], {}
    for gene in annotations.genes:
        start, end = gene.merge_exon_spans()[0][0], gene.merge_exon_spans()[-1][1]
        text = bytearray(b"N" * (end - start))
        for first, bases in gene.sequences.items():
            text[first - start : first - start + len(bases)] = bases.encode()
        simulated = SimulatedGene(
            gene.name, gene.strand, text.decode() if gene.strand > 0 else reverse_complement(text.decode())
        )
        shift = shifts[gene.name] = to_genomic(start, end)[0] - 1
        for isoform in gene.isoforms:
            if isoform.biotype == "protein_coding":
                simulated.exons[isoform.name] = [
                    (*(position - shift for position in to_genomic(*exon[:2])), exon.name) for exon in isoform.exons
                ]
                simulated.coding[isoform.name] = tuple(position - shift for position in to_genomic(*isoform.cds_span))
        genes.append(simulated)
    input_directory = write_gene_list(tmp_path / "in", genes, f"[&R]({','.join(shifts)});", dialect)
    listed = get_locations(build_exons(input_directory))
    shifted = [(gene, *names, start + shifts[gene], end + shifts[gene]) for gene, *names, start, end in listed]
    assert shifted == get_locations(build_exons(annotations, rules=Rules(max_tsl=5)))
