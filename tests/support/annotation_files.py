"""Writers for simulated genes, in the format of each annotation source."""

import gzip

from simulated_genomes import SimulatedGene, generate_bases

DIALECTS = ("ensembl.gtf", "ensembl.gff3", "refseq.gtf", "refseq.gff3", "stringtie.gtf")


def get_cds_spans(gene, transcript, with_stop=True):
    if transcript not in gene.coding:
        return []
    low, high = gene.coding[transcript]
    if not with_stop:
        low, high = (low, high - 3) if gene.strand > 0 else (low + 3, high)
    parts = [(max(first, low), min(last, high)) for first, last, _ in gene.exons[transcript]]
    return [(first, last) for first, last in parts if first <= last]


def write_ensembl(directory, genes, tree, support_levels=None):
    """Write an Ensembl directory. The tree's leaves are protein identifiers, as in Ensembl."""
    (directory / "Ensembl").mkdir(parents=True)
    header = (
        "GeneID TranscriptID ProteinID Strand ExonID ExonRegionStart ExonRegionEnd GenomicCodingStart GenomicCodingEnd"
    )
    rows, sequences, support = [header.split()], {}, ["Species,TranscriptID,Biotype,Flags"]
    for gene in genes:
        tree = tree.replace(f"{gene.name}:", f"{next(iter(gene.exons))}p:")
        for transcript, exons in gene.exons.items():
            biotype = "protein_coding" if transcript in gene.coding else "retained_intron"
            support.append(f"species_{gene.name},{transcript},{biotype},{(support_levels or {}).get(transcript, 'NA')}")
            for first, last, name in exons:
                part = next((part for part in get_cds_spans(gene, transcript) if first <= part[0] <= last), ("", ""))
                rows.append([gene.name, transcript, transcript + "p", gene.strand, name, first, last, *part])
                sequences[name] = f">species_{gene.name}:X {name} chromosome:1\n{gene.get_sequence(first, last)}\n"
    (directory / "Ensembl/exonstable.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    (directory / "Ensembl/sequences.fasta").write_text("".join(sequences.values()))
    (directory / "Ensembl/tsl.csv").write_text("\n".join(support) + "\n")
    (directory / "Ensembl/tree.nh").write_text(tree)
    return directory


def format_annotation(gene, dialect, sequence="1"):
    source, file_format = dialect.split(".")
    name, lines = gene.name, []

    def add_feature(kind, first, last, **attributes):
        pairs = [f'{key} "{value}";' if file_format == "gtf" else f"{key}={value}" for key, value in attributes.items()]
        cells = sequence, source, kind, first, last, ".", "+" if gene.strand > 0 else "-", "."
        lines.append("\t".join([*map(str, cells), (" " if file_format == "gtf" else ";").join(pairs)]) + "\n")

    def get_extent(exons):
        return min(exon[0] for exon in exons), max(exon[1] for exon in exons)

    gene_extent = get_extent([exon for exons in gene.exons.values() for exon in exons])
    gene_id, rna_prefix = (f"gene:{name}", "transcript:") if source == "ensembl" else (f"gene-{name}", "rna-")
    symbol = {{"ensembl": "gene_name", "refseq": "gene", "stringtie": "ref_gene_name"}[source]: "Sym1"}
    if file_format == "gff3":
        add_feature("gene", *gene_extent, ID=gene_id, Name="Sym1", description="a kinase%3B putative")
    elif source != "stringtie":
        add_feature(
            "gene", *gene_extent, gene_id=name, **symbol, **({"transcript_id": ""} if source == "refseq" else {})
        )
    for index, (transcript, exons) in enumerate(gene.exons.items()):
        if file_format == "gff3":
            kind = {"biotype": "protein_coding"} if source == "ensembl" else {"gbkey": "mRNA"}
            add_feature("mRNA", *get_extent(exons), ID=rna_prefix + transcript, Parent=gene_id, **kind)
            identifiers = {"Parent": rna_prefix + transcript}
        else:
            identifiers = {
                "gene_id": name,
                "transcript_id": transcript,
                **({} if source == "stringtie" and index else symbol),
            }
            add_feature("transcript", *get_extent(exons), **identifiers)
        for first, last, exon in exons:
            add_feature("exon", first, last, **identifiers, **({"exon_id": exon} if source == "ensembl" else {}))
        for part in [] if source == "stringtie" else get_cds_spans(gene, transcript, with_stop=file_format == "gff3"):
            add_feature("CDS", *part, **identifiers, protein_id=transcript + "p")
        if file_format == "gtf" and source != "stringtie" and transcript in gene.coding:
            low, high = gene.coding[transcript]
            add_feature("stop_codon", *((high - 2, high) if gene.strand > 0 else (low, low + 2)), **identifiers)
    return "".join(lines)


def format_fasta(name, bases):
    return f">{name} a chromosome\n" + "".join(
        bases[offset : offset + 60] + "\n" for offset in range(0, len(bases), 60)
    )


def write_gene_list(directory, genes, tree, dialect="ensembl.gtf", is_compressed=False):
    """Write genes.tsv, and an annotation and a genome named after each species."""
    directory.mkdir(parents=True)
    for gene in genes:
        texts = {
            f"species_{gene.name}.{dialect}": "#!made up\n" + format_annotation(gene, dialect),
            f"species_{gene.name}.fa": format_fasta("MT", "ACGT" * 50) + format_fasta("1", gene.genome.lower()),
        }
        for name, text in texts.items():
            (directory / (name + ".gz" * is_compressed)).write_bytes(
                gzip.compress(text.encode()) if is_compressed else text.encode()
            )
    (directory / "genes.tsv").write_text("species\tgene\n" + "".join(f"species_{g.name}\t{g.name}\n" for g in genes))
    (directory / "tree.nwk").write_text(tree)
    return directory


def build_gene(rng, name, blocks, transcripts, coding=None):
    """Build a forward-strand gene from `blocks`, which maps names to sequences in 5' to 3' order.

    A block whose name starts with + has no intron before it. `transcripts` maps names to block names. A transcript is
    entirely coding unless `coding` gives its first and last coding block, or None.
    """
    text, spans = generate_bases(rng, 50), {}
    for block, bases in blocks.items():
        text += "" if block.startswith("+") else "GT" + generate_bases(rng, 80) + "AG"
        spans[block.lstrip("+")] = len(text) + 1, len(text) + len(bases)
        text += bases
    gene = SimulatedGene(name, 1, text + generate_bases(rng, 50))
    for transcript, block_names in transcripts.items():
        exon_spans = []
        for block in block_names.split():
            first, last = spans[block]
            is_contiguous = exon_spans and exon_spans[-1][1] + 1 == first
            exon_spans.append(
                (exon_spans[-1][0], last, exon_spans.pop()[2] + block) if is_contiguous else (first, last, block)
            )
        gene.exons[transcript] = [(first, last, f"{name}-{label}") for first, last, label in exon_spans]
        if ends := (coding or {}).get(transcript, block_names.split()):
            gene.coding[transcript] = spans[ends[0]][0], spans[ends[-1]][1]
    return gene
