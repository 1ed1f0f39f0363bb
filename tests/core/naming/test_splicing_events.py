import pytest

import splicewood as sw
from splicewood.family import TranscriptMetadata
from splicewood.io.metadata import add_metadata
from splicewood.naming.coordinates import ExonCoordinates, format_exon_coordinates
from splicewood.naming.exon_numbers import number_exons
from splicewood.naming.splicing_events import describe_differences

SPANS = {
    **{"a": (1, 90), "b": (201, 260), "c": (401, 490), "d": (491, 502), "e": (601, 642), "f": (701, 742)},
    **{"g": (895, 900), "h": (901, 990), "i": (991, 1050), "j": (1051, 1140), "k": (1301, 1390)},
    **{"l": (1296, 1330), "m": (1501, 1530)},
}


def build_family(transcripts, strand="+"):
    """Build two genes with `transcripts`, strings of exons of `SPANS`, and one with all exons to set their order."""
    rows = [(gene, exons, list(exons)) for gene in "xy" for exons in transcripts]
    family = sw.family_from("((x,y),z);", [*rows, ("z", "all", sorted(set("".join(transcripts))))])
    spans = {exon: [end if strand == "+" else 5000 - end for end in ends] for exon, ends in SPANS.items()}
    return add_metadata(
        family,
        [
            TranscriptMetadata(
                gene,
                name,
                tags="MANE_Select" * (name == transcripts[0]),
                strand=strand,
                exon_coordinates=format_exon_coordinates((exon, *spans[exon]) for exon in exons),
            )
            for gene, name, exons in rows
        ],
    )


@pytest.mark.parametrize("strand", "+-")
@pytest.mark.parametrize(
    ("transcripts", "expected"),
    [
        (["ach", "aceh"], ["cassette exon: +e (+14 aa)"]),
        (["aceh", "acfh"], ["mutually exclusive exons: +f -e (same length)"]),
        (["aceh", "acfh", "acefh"], ["cassette exon: -e (-14 aa)", "cassette exon: +f (+14 aa)"]),
        (["acdh", "acgh"], ["alternative 5' site: -d (-4 aa)", "alternative 3' site: +g (+2 aa)"]),
        (["chj", "chij"], ["retained intron: +i (+20 aa)"]),
        (["ach", "bch"], ["alternative first exon: +b -a (-10 aa)"]),
        (["ach", "ch"], ["alternative start: -a (-30 aa)"]),
        (["hjk", "hjm"], ["alternative last exon: +m -k (-20 aa)"]),
        (["hjk", "hjl"], ["alternative 3' site, other reading frame: +l -k (-18 aa)"]),
        (["hlm", "hm"], ["cassette exon: -l (-35 nt)"]),
    ],
)
def test_events_are_classified_within_and_between_genes(transcripts, expected, strand):
    family = build_family(transcripts, strand)
    indices = {(family.tree.names[record.gene], record.name): index for index, record in enumerate(family.transcripts)}
    for gene in "xy":
        pair = indices["x", transcripts[0]], indices[gene, transcripts[1]]
        assert describe_differences(ExonCoordinates(family), *pair, family.exons) == expected
    assert describe_differences(ExonCoordinates(family), indices["x", transcripts[0]], indices["z", "all"], []) == []


@pytest.mark.parametrize("strand", "+-")
def test_exons_are_numbered_along_the_canonical_transcript(strand):
    family = build_family(["bchj", "acdehij", "bcfghj"], strand)
    assert number_exons(family, "x") == ["0a", "1", "2.1", "2.2", "2a", "2b", "3.1", "3.2", "i3", "4"]
