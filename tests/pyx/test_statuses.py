import pytest
from oracle import compute_reference_statuses
from random_families import make_random_family

from splicewood import InputError, infer
from splicewood.forests.arrays import FamilyArrays, infer_statuses


def test_statuses_match_brute_force():
    for seed in range(150):
        family = make_random_family(seed, max_genes=9, max_transcripts=20)
        assert infer_statuses(FamilyArrays(family)).tolist() == compute_reference_statuses(family), seed


def test_statuses_inconsistent_with_the_family_raise_input_error():
    family = make_random_family(0)
    statuses = infer_statuses(FamilyArrays(family))
    with pytest.raises(InputError, match="genes by"):
        infer(family, statuses=statuses[1:])
    with pytest.raises(InputError, match="contradict"):
        infer(family, statuses=(statuses + 1) % 3)
