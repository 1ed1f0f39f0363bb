from urllib.parse import unquote

from genome_directories import simulate_orthogroup, write_genome_directory
from genomes import read_tsv

import splicewood as sw
from splicewood.exons.annotation_file import AnnotationFile
from splicewood.jobs import Job


def test_gff3_is_read_back_with_groups_predictions_and_escaped_names(tmp_path):
    directory, out, family_name = tmp_path / "in", tmp_path / "out", "a;b=c%d,e"
    write_genome_directory(directory, [simulate_orthogroup(number)[0] for number in range(3)])
    header, first, *others = (directory / "Orthogroups.tsv").read_text().splitlines(keepends=True)
    (directory / "Orthogroups.tsv").write_text("".join([header, family_name + first[first.index("\t") :], *others]))
    assert sw.run_genomes(directory, out, jobs=1).solved == 3
    rows = read_tsv(out / "isoforms.tsv")
    assert family_name in {row["family"] for row in rows}
    predicted_count = 0
    for species in {row["species"] for row in rows}:
        path = out / f"isoforms.{species}.gff3"
        written, original = AnnotationFile(path, Job()), AnnotationFile(next(directory.glob(f"{species}.gtf*")), Job())
        records = [
            {key: unquote(value) for key, value in (pair.split("=") for pair in line.split("\t")[8].split(";"))}
            for line in path.read_text().splitlines()
            if "transcript_id=" in line
        ]
        predicted_count += sum("predicted" in record for record in records)
        species_rows = [row for row in rows if row["species"] == species]
        assert {
            (record["family"], record["transcript_id"], record["group"])
            for record in records
            if "predicted" not in record
        } == {(row["family"], row["transcript"], row["group"]) for row in species_rows}
        for row in species_rows:
            [expected] = (
                isoform for isoform in original.find_gene(row["gene"]).isoforms if isoform.name == row["transcript"]
            )
            actual = [[exon[:2] for exon in isoform.exons] for isoform in written.find_gene(row["gene"]).isoforms]
            assert [exon[:2] for exon in expected.exons] in actual
    assert predicted_count == sum(row["exons_annotated"] == "yes" for row in read_tsv(out / "predicted.tsv"))
