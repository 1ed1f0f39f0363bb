import pytest

from splicewood import family_from, infer
from splicewood.parsimony.result import assemble_result

# Transcripts 0 and 1 belong to one gene, 2 and 3 to the other; 0 equals 2, and 1 equals 3.
RESULT = infer(family_from("(a,b);", [(gene, name, name) for gene in "ab" for name in ("e1", "e2")]))


def assemble_partitions(partitions):
    return assemble_result(RESULT.family, RESULT.settings, RESULT.statuses, partitions, RESULT.proof, {})


def test_label_values_do_not_affect_the_result():
    assert assemble_partitions([[3, 1, 3, 1]]).solutions == RESULT.solutions


@pytest.mark.parametrize(
    ("partitions", "reason"),
    [
        ([[0, 0, 0, 1]], "two transcripts of the same gene"),
        ([[0, 1, 2, 3]], "link rule"),
        ([[0, 1, 0]], "every transcript"),
        ([[0, 1, 0, -1]], "no tree"),
        ([[0, 1, 0, 1], [1, 0, 1, 0]], "twice"),
        ([[0, 1, 0, 1], [0, 1, 1, 0]], "differ in cost"),
    ],
)
def test_invalid_partitions_are_rejected(partitions, reason):
    with pytest.raises(ValueError, match=reason):
        assemble_partitions(partitions)
