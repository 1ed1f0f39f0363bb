"""Measure the CPU time and memory of parsing a mammal-sized annotation once, and of fetching its genes.

The file has GENCODE's attributes and line length. The baseline only splits each line at its tabs, in Python.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

from splicewood import Job
from splicewood.exons.annotation_file import AnnotationFile

GENE_COUNT, TRANSCRIPTS_PER_GENE, EXONS_PER_TRANSCRIPT = 24_000, 7, 9
MAX_BASELINE_RATIO, MAX_MEGABYTES = 4, 500


def format_gene(gene_index: int, is_gff3: bool) -> str:
    """Return the lines of one gene."""

    def format_attributes(**attributes: object) -> str:
        return "".join(f"{key}={value};" if is_gff3 else f'{key} "{value}"; ' for key, value in attributes.items())

    def add_line(feature_type: str, start: int, end: int, attributes: str, **links: str) -> None:
        link_text = format_attributes(**links) * is_gff3
        lines.append(
            f"chr{gene_index // 1000}\tHAVANA\t{feature_type}\t{start}\t{end}\t.\t+\t0\t{link_text}{attributes}\n"
        )

    lines: list[str] = []
    gene_id, offset = f"ENSG{gene_index:011}.7", gene_index % 1000 * 100_000 + 1
    gene_text = format_attributes(gene_id=gene_id, gene_type="protein_coding", gene_name=f"SYM{gene_index}", level=2)
    add_line("gene", offset, offset + 90_000, gene_text, ID=gene_id)
    for transcript_index in range(TRANSCRIPTS_PER_GENE):
        number = gene_index * 10 + transcript_index
        transcript_id = f"ENST{number:011}.2"
        text = gene_text + format_attributes(
            transcript_id=transcript_id,
            transcript_type="protein_coding",
            transcript_name=f"SYM{gene_index}-20{transcript_index}",
            protein_id=f"ENSP{number:011}.1",
            transcript_support_level=1,
            hgnc_id=f"HGNC:{gene_index}",
            tag="basic",
            havana_gene=f"OTTHUMG{gene_index:011}.1",
            havana_transcript=f"OTTHUMT{number:011}.1",
        )
        add_line("transcript", offset, offset + 90_000, text, ID=transcript_id, Parent=gene_id)
        for exon_index in set(range(EXONS_PER_TRANSCRIPT + 1)) - {transcript_index + 1}:
            exon_id = f"ENSE{gene_index * 100 + exon_index * 4 + transcript_index % 4:011}.1"
            exon_text, start = (
                text + format_attributes(exon_number=exon_index, exon_id=exon_id),
                offset + 900 * exon_index,
            )
            add_line(
                "exon", start, start + 149, exon_text, ID=f"exon:{transcript_id}:{exon_index}", Parent=transcript_id
            )
            add_line("CDS", start, start + 149, exon_text, ID=f"CDS:{transcript_id}", Parent=transcript_id)
    return "".join(lines)


def measure_annotation(path: Path) -> bool:
    """Print the figures for `path`, and return whether they are within the limits."""
    start = time.process_time()
    with path.open("rb") as file:
        line_count = sum(len(line.split(b"\t")) == 9 for line in file)
    baseline_seconds, start = time.process_time() - start, time.process_time()
    annotation = AnnotationFile(path, Job())
    parse_seconds, start = time.process_time() - start, time.process_time()
    names = [f"{('SYM', 'sym')[index % 2]}{index}" for index in range(0, GENE_COUNT, 5)]
    transcript_count = sum(len(gene.isoforms) for gene in map(annotation.find_gene, names) if gene)
    gene_milliseconds = 1000 * (time.process_time() - start) / len(names)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"{line_count:,} lines, {path.stat().st_size / 1e9:.2f} GB: {parse_seconds:.1f} CPU s, {megabytes:.0f} MB")
    print(f"{parse_seconds / baseline_seconds:.1f} times the baseline; then {gene_milliseconds:.2f} ms per gene")
    is_complete = transcript_count == len(names) * TRANSCRIPTS_PER_GENE
    return is_complete and parse_seconds < MAX_BASELINE_RATIO * baseline_seconds and megabytes < MAX_MEGABYTES


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gff3", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        annotation_path = Path(directory, "annotation")
        with annotation_path.open("w") as output:
            output.writelines(format_gene(index, args.gff3) for index in range(GENE_COUNT))
        raise SystemExit(0 if measure_annotation(annotation_path) else 1)
