"""One family, of two genes with a cassette exon, as transcript sequences, shared coordinates and exon clusters."""

import random
from collections import defaultdict
from itertools import product

SENSE_CODONS = [codon for codon in map("".join, product("ACGT", repeat=3)) if codon not in ("TAA", "TAG", "TGA")]
SPANS = {"long": [(51, 173), (258, 347), (432, 554)], "short": [(51, 173), (432, 554)]}
EXPECTED_PATHS = {(gene, name): path for gene in "AB" for name, path in (("long", "e1 e2 e3"), ("short", "e1 e3"))}


def make_codons(rng, count):
    return "".join(rng.choices(SENSE_CODONS, k=count))


def get_paths(built_table):
    paths = defaultdict(list)
    for row in built_table.exon_map:
        paths[row.gene, row.transcript].append(row.exon)
    return {key: " ".join(path) for key, path in paths.items()}


def write_files(directory, texts):
    directory.mkdir(exist_ok=True)
    for name, text in {"tree.nwk": "(A,B);", **texts}.items():
        (directory / name).write_text(text)
    return directory


def write_sequences(directory):
    rng = random.Random(1)
    first, cassette, last = "ATG" + make_codons(rng, 40), make_codons(rng, 30), make_codons(rng, 40) + "TAA"
    text = f">long\n{first}{cassette}{last}\n>short\n{first}{last}\n"
    return write_files(directory, {"A.fa": text, "B.fa": text, "genes.tsv": "species\tgene\nA\tg1\nB\tg1\n"})


def write_coordinates(directory):
    rows = [
        f"chr1,{60 if (start, gene) == (51, 'B') else start},{end},{name},+,{gene}\n"
        for gene in "AB"
        for name, spans in SPANS.items()
        for start, end in spans
    ]
    return write_files(
        directory, {"exons.csv": "chromosome,start,end,transcript_name,strand,species\n" + "".join(rows)}
    )


def write_clusters(directory, spans=SPANS):
    annotation = "".join(
        f'chr1\t.\t{feature}\t{start}\t{end}\t.\t+\t.\tgene_id "g1"; transcript_id "{name}";\n'
        for name, exons in spans.items()
        for start, end in exons
        for feature in ("exon", "CDS")
    )
    rows = [
        f"GF_1.00{index}\tg1\tchr1:{start}-{end}:+\t{gene}\t1.000\n"
        for index, (start, end) in enumerate([(60, 173), (258, 347), (432, 551)])
        for gene in "AB"
    ]
    texts = {
        "A.gtf": annotation,
        "B.gtf": annotation,
        "genes.tsv": "species\tgene\tname\nA\tg1\tA\nB\tg1\tB\n",
        "EX_clusters.tab": "ExCluster_ID\tGeneID\tCoordinate\tSpecies\tMembership_score\n" + "".join(rows),
    }
    return write_files(directory, texts)
