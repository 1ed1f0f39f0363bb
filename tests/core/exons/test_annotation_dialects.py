import gzip
import pickle
import random
import re
import shutil
from collections import defaultdict
from pathlib import Path
from urllib.parse import quote

import pytest

from splicewood import InputError, Job, Rules, build_exons, write_exons
from splicewood.exons import streaming
from splicewood.exons.annotation_file import AnnotationFile
from splicewood.exons.features import index_features
from splicewood.exons.genome import add_sequences
from splicewood.exons.sources import Annotations

SAMPLES = Path(__file__).parent / "samples" / "annotations"
RULES = {"utr-no-exon-lines": Rules(utrs=True), "phase-ignored": Rules(keep_incomplete=True)}
TWO_TRANSCRIPTS = {"T1": "T1", "T2": "T2"}
LONG_AND_SHORT = {"long": "long", "short": "short"}
# sample: (gene, reference gene, the reference transcript with the columns of each transcript, left-out transcripts)
EXPECTED = {
    **dict.fromkeys(
        (
            *("ciliate-code", "circular", "escaped-seqid", "fai-empty", "fai-header-changed", "plain-named-gz"),
            *("fasta-section-gene-header", "frameshift-plus-one", "gtf-comment-no-semicolon", "gtf-two-spaces"),
            *("gtf-with-parent", "mrna-two-genes"),
        ),
        ("G", "R", TWO_TRANSCRIPTS, []),
    ),
    "antisense-read": ("A", "B", LONG_AND_SHORT, ["anti"]),
    "bed12": ("g41", "REF", {"iso1_g41": "REF.t1", "iso2_g41": "REF.t2"}, []),
    "cds-parent-gene-and-mrna": ("g41", "REF", {"g41m": "REF.t1"}, []),
    "double-unescape": ("G", "R", {"T%41": "T1", "TA": "T2"}, []),
    "ensembl75-biotype": ("ENSG1", "R", {"ENST1": "R.1"}, ["ENST2"]),
    "escaped-comma-symbol": ("PIP2;1", "R", TWO_TRANSCRIPTS, []),
    "flybase-symbol": ("Dscam1", "R", {"FBtr1": "R.1"}, []),
    "gene-id-is-transcript-id": ("KLN1", "REF", {"NM_007701": "REF.t1", "NM_007702": "REF.t2"}, []),
    "gtf-comma-id": ("G", "R", {"PB.1,T1": "T1", "PB.1,T2": "T2"}, []),
    "gtf-percent": ("G", "R", {"T1_id%95": "T1", "T2_id%95": "T2"}, []),
    "merged-neighbour-gene": ("KLN1", "REF", {"TA1": "REF.t1", "TA2": "REF.t2"}, []),
    "non-atg-start": ("fly", "bee", LONG_AND_SHORT, []),
    "orthofinder-leaf-names": ("g41", "REF", {"g41.t1": "REF.t1", "g41.t2": "REF.t2"}, []),
    "phase-ignored": ("G", "R", {"T1": "R.1", "T2": None}, []),
    "polycistronic": ("G", "R", {"T1": None}, []),
    "prefix-collision": ("G", "R", {"rna-1": "T1", "transcript-1": "T2"}, []),
    "refseq-pseudogene": ("ABCP1", "R", {}, ["ABCP1"]),
    "split-stop-codon": ("A", "B", {"t1": "t1"}, []),
    "stop-codon-beyond-exon": ("g41", "REF", {"g41.t1": "REF.t1", "g41.t2": "REF.t2"}, []),
    "stop-readthrough": ("fly", "bee", {"readthrough": "readthrough", "short": "short"}, []),
    "stray-transcript-elsewhere": ("g41", "REF", {"g41.1": "REF.t1", "g41.2": "REF.t2"}, ["g41.9"]),
    "thoraxe-biotype": ("G1", "G2", {"T1": "T2"}, []),
    "trans-splicing": ("G", "R", TWO_TRANSCRIPTS, ["T3"]),
    "two-cds-one-mrna": ("G", "R", TWO_TRANSCRIPTS | {"T1.cT1b": None}, []),
    "ucsc-alt": ("MAPT", "R", {"NM_1": "R.1"}, ["NM_1_2"]),
    "ucsc-nr": ("ABC", "R", {"NM_1": "R.1"}, ["NR_2"]),
    "utr-no-exon-lines": ("G1", "R", {"G1.1": "R.1"}, []),
    "wormbase-locus": ("abc-1", "R", {"Transcript:Y1.1a.1": "R.1"}, ["Transcript:Y1.1b"]),
    "wormbase-nc": ("WBGene1", "R", {"Transcript:Y1.1a.1": "R.1"}, ["Transcript:Y1.1b"]),
}


def copy_sample(name, tmp_path):
    directory = shutil.copytree(SAMPLES / name, tmp_path / name, copy_function=shutil.copyfile)
    for path in directory.glob("*.fai"):
        path.touch()
    return directory


def get_columns(built):
    columns = defaultdict(lambda: defaultdict(list))
    for row in built.exon_map:
        columns[row.gene][row.transcript].append(row.exon)
    return columns


def open_annotation(tmp_path, *lines):
    """Write `lines`, whose first 8 columns are separated by spaces."""
    (tmp_path / "annotation").write_text("".join(line.replace(" ", "\t", 8) + "\n" for line in lines))
    return AnnotationFile(tmp_path / "annotation", Job())


def list_transcripts(gene):
    return sorted(isoform.name for isoform in gene.isoforms)


@pytest.mark.parametrize("name", EXPECTED)
def test_sample_has_the_columns_of_its_reference(name, tmp_path):
    gene, reference_gene, references, left_out = EXPECTED[name]
    built = build_exons(copy_sample(name, tmp_path), rules=RULES.get(name, Rules()))
    columns = get_columns(built)
    assert set(columns[gene]) == set(references)
    for transcript, reference in references.items():
        if reference:
            assert columns[gene][transcript] == columns[reference_gene][reference]
        else:  # a later start: the last columns of the longest reference transcript
            actual, longest = columns[gene][transcript], max(columns[reference_gene].values(), key=len)
            assert actual == longest[-len(actual) :]
    assert [entry.transcript for entry in built.left_out] == left_out


def test_splice_sites_reveal_the_wrong_genome():
    with pytest.raises(InputError, match=r"species_g1\.fa: 0 of the 12 introns of gene 'g1' have canonical"):
        build_exons(SAMPLES / "wrong-genome")


def quote_as_spreadsheet(text):
    return re.sub(r'[^\t\n]*[",][^\t\n]*', lambda cell: '"' + cell[0].replace('"', '""') + '"', text)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: ("My genes\n\n" + text.replace("\n", "\t\t\n\t\t\t\n")).encode(),
        lambda text: quote_as_spreadsheet(text).encode(),
        lambda text: gzip.compress("\n".join(reversed(text.splitlines())).encode()),
    ],
    ids=["windows", "title and padding", "quoted", "reversed and gzipped"],
)
@pytest.mark.parametrize("file", ["bed12/newt.bed", "gtf-comma-id/x.gff", "mrna-two-genes/x.gff"])
def test_rewritten_annotation_gives_the_same_table(file, rewrite, tmp_path):
    directory = copy_sample(file.split("/")[0], tmp_path)
    expected = build_exons(directory).exon_map
    (tmp_path / file).write_bytes(rewrite((tmp_path / file).read_text()))
    assert build_exons(directory).exon_map == expected


@pytest.mark.parametrize("seed", range(10))
def test_kernel_recovers_the_attributes_that_were_written(seed):
    rng, lines, expected = random.Random(seed), [], {}
    is_gtf = seed % 2
    values = ["".join(rng.choices("ab%41,;=# é", k=rng.randint(0, 4))).join("xy") for _ in range(4)]
    for line in range(1, 200):
        keys = rng.sample(["gene_name", "protein_id", "note", "transcript_name"], rng.randint(0, 4))
        attributes = {"gene_id": "g"} | {key: rng.choice(values) for key in keys}
        separator = rng.choice([";", "; ", " ;  "])
        pairs = [f'{key} "{value}"' if is_gtf else f"{key}={quote(value)}" for key, value in attributes.items()]
        lines.append(f"1\t.\texon\t{line}\t{line + 9}\t.\t-\t2\t{separator.join(pairs)}{rng.choice(['', ';'])}\n")
        expected[line, line + 9, 2, "", line] = {key: [value] for key, value in attributes.items() if key != "note"}
    index = index_features(["".join(lines[start : start + 50]).encode() for start in range(0, 200, 50)], Path())
    [component] = index.find_components("G")
    assert {segment: fields[5] for fields in index.list_features(component) for segment in fields[6]} == expected


def test_gene_is_found_by_any_identifier(tmp_path):
    annotation = open_annotation(
        tmp_path,
        "NC_1 . gene 1 90 . + . ID=gene-ABC;Name=ABC;Dbxref=GeneID:77,MIM:78",
        "NC_1 . mRNA 1 90 . + . ID=rna-NM_000001.3;Parent=gene-ABC;tag=MANE Select",
        "NC_1 . CDS 1 90 . + 0 ID=cds-NP_000002.1;Parent=rna-NM_000001.3,p;protein_id=NP_000002.1",
        "NC_1 . protein 1 90 . + . ID=p;Derives_from=rna-NM_000001.3",
        "NT_9 . gene 1 90 . + . ID=gene-ABC-2;Name=ABC;Dbxref=GeneID:77",
        "NT_9 . CDS 1 90 . + 0 Parent=gene-ABC-2",
    )
    for name in "ABC", "abc", "gene-ABC", "77", "NM_000001", "NM_000001.2", "rna-NM_000001.3", "np_000002":
        gene = annotation.find_gene(name)
        assert (gene.identifier, list_transcripts(gene), gene.isoforms[0].tags) == (
            "gene-ABC",
            ["NM_000001.3"],
            ("MANE_Select",),
        )
    assert annotation.find_gene("78") is annotation.find_gene("AB") is None


def test_symbol_of_two_genes_is_ambiguous(tmp_path):
    lines = [f'1 . exon {n}00 {n}50 . + . gene_id "g{n}"; transcript_id "t1"; gene_name "S";' for n in (1, 2)]
    annotation = open_annotation(tmp_path, *lines)
    assert [exon[:2] for exon in annotation.find_gene("g2").isoforms[0].exons] == [(200, 251)]
    with pytest.raises(InputError, match=r"several genes are called 'S': 'g1'.*'g2'"):
        annotation.find_gene("S")


def test_novel_transcripts_of_a_merged_gene_follow_their_splice_sites(tmp_path):
    exons = {"a": (100, 300), "b": (700, 900), "novel": (100, 200, 300), "fusion": (100, 300, 700, 900)}
    annotation = open_annotation(
        tmp_path,
        *(
            f'1 . exon {start} {start + 50} . + . gene_id "MSTRG.1"; transcript_id "{name}1";'
            + f' ref_gene_id "{name}";' * (len(name) == 1)
            for name, starts in exons.items()
            for start in starts
        ),
    )
    gene = annotation.find_gene("a")
    assert list_transcripts(gene) == list_transcripts(annotation.find_gene("novel1")) == ["a1", "novel1"]
    assert [entry[:2] for entry in gene.left_out] == [("fusion1", "other locus")]
    assert len(annotation.find_gene("MSTRG.1").isoforms) == 4


def test_spliced_transcripts_outweigh_more_antisense_reads(tmp_path):
    exons = [("t", 100, "+"), ("t", 300, "+"), ("r1", 110, "-"), ("r2", 120, "-")]
    lines = [
        f'1 dRNA exon {start} {start + 50} . {strand} . gene_id "g"; transcript_id "{name}"; gene_name "{name}-name";'
        for name, start, strand in exons
    ]
    gene = open_annotation(tmp_path, *lines).find_gene("g")
    assert [(isoform.name, isoform.biotype) for isoform in gene.isoforms] == [("t", "")]
    assert [entry[0] for entry in gene.left_out] == ["r1", "r2"]


def test_cds_lines_with_distinct_ids_form_one_coding_sequence(tmp_path):
    lines = [f"1 . {kind} {n}00 {n}50 . - . ID={kind}{n};Parent=t" for n in (1, 2, 3) for kind in ("exon", "CDS")]
    gene = open_annotation(tmp_path, *lines, "1 . mRNA 100 350 . - . ID=t;Parent=g").find_gene("g")
    assert [(isoform.cds_span, isoform.defect) for isoform in gene.isoforms] == [((-350, -99), "")]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1\t0\t90\tt\t0\t+", "line 1: a line of BED12 has 12 columns"),
        ("1\t0\t90\tt\t0\t+\t0\t90\t0\t2\t10,10\t0,70", "line 1: blockCount, blockSizes and blockStarts must agree"),
        ('1\t.\texon\t9\t1\t.\t+\t.\tgene_id "t"', "line 1: the feature has an invalid coordinate range, 9 to 1"),
        ("1\t.\tCDS\t1\t9\t.\t+\t.\tnote=t", "line 1: column 9 has no transcript_id"),
        (">1\nACGT", "not GTF, GFF3 or BED12"),
    ],
)
def test_malformed_annotation_raises_specific_error(tmp_path, line, message):
    (tmp_path / "annotation").write_text(line)
    with pytest.raises(InputError, match=message):
        AnnotationFile(tmp_path / "annotation", Job()).find_gene("t")


def test_pickled_genes_build_a_family_and_a_misfit_costs_only_its_gene(monkeypatch):
    monkeypatch.setattr(streaming, "_CHUNK_BYTES", 70)
    directory = SAMPLES / "bed12"
    annotation = AnnotationFile(directory / "toad.gtf", Job())
    toad, misfit, newt = (annotation.find_gene("RP2") for _ in range(3))
    toad.name, newt.name, misfit.sequence_name = "toad", "newt", "absent"
    errors = add_sequences([toad, misfit, newt], directory / "toad.fa", Job())
    assert list(errors) == [1]
    assert "there is no sequence 'absent'" in str(errors[1])
    built = build_exons(Annotations("", pickle.loads(pickle.dumps([toad, newt])), []), directory / "tree.nwk")
    assert get_columns(built)["toad"] == get_columns(build_exons(directory))["REF"]


def test_transcripts_table_keeps_names_tags_and_coordinates(tmp_path):
    directory = copy_sample("bed12", tmp_path)
    attributes = 'gene_name "Kin1"; transcript_name "Kin1-201"; tag "MANE_Select"; tag "basic"; TPM "2.50";'
    text = (directory / "toad.gtf").read_text()
    (directory / "toad.gtf").write_text(text.replace('"RP1";', f'"RP1"; {attributes} transcript_support_level "5";', 1))
    write_exons(build_exons(directory), tmp_path / "out")
    rows = (tmp_path / "out" / "transcripts.tsv").read_text().splitlines()
    assert (
        rows[1].replace("'+", "+")
        == "REF\tREF.t1\tKin1-201\tKin1\ttoad\tMANE_Select,basic\t5\t2.5\tctg7\t+\t151\t1074\t1"
        "\te1:171-305 e2:380-481 e3:556-684 e4:759-854 e5:929-1054\t"
    )
    assert len(rows) == 5
