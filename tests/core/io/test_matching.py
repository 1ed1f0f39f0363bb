import pytest

from splicewood import InputError, ReadOptions, family_from
from splicewood.errors import GenesNotInTreeError, NearMatchError

TREE = "((homo_sapiens:1,ENSG001.4:1):1,(mus_musculus:1,(rat:1,dog:1):1):1);"


def make_family(*genes, tree=TREE, **options):
    return family_from(tree, [(gene, "t", "e1 e2") for gene in genes], ReadOptions(**options))


def get_leaf_lengths(family):
    return {family.tree.names[leaf]: family.tree.lengths[leaf] for leaf in family.tree.leaves}


def test_leaves_without_transcripts_are_pruned_and_listed():
    pruned_family = make_family("rat", "homo_sapiens")
    assert get_leaf_lengths(pruned_family) == {"rat": 3, "homo_sapiens": 2}
    assert pruned_family.pruned_leaves == ("ENSG001.4", "dog", "mus_musculus")


@pytest.mark.parametrize(
    ("gene", "leaf"),
    [("Homo sapiens", "homo_sapiens"), ("ENSG001", "ENSG001.4"), ("ENSG001.5", "ENSG001.4"), ("RAT", "rat")],
)
def test_near_match_is_reported_and_requires_explicit_option(gene, leaf):
    with pytest.raises(GenesNotInTreeError, match=f"line 2: .*'{gene}' \\(the tree has '{leaf}'\\)") as exception_info:
        make_family("dog", gene)
    assert exception_info.value.report.near == {gene: (leaf,)}
    with pytest.raises(NearMatchError):
        make_family("dog", gene, drop_unmatched=True)
    assert get_leaf_lengths(make_family("dog", gene, near_matches="accept")).keys() == {"dog", gene}
    assert make_family("dog", gene, drop_unmatched=True, near_matches="ignore").dropped_genes == (gene,)


def test_typo_is_suggested_but_requires_rename():
    with pytest.raises(GenesNotInTreeError, match="the tree has 'mus_musculus'"):
        make_family("dog", "mus_muscluus", near_matches="accept")
    renamed_family = make_family("dog", "mus_muscluus", renames=(("mus_muscluus", "mus_musculus"),))
    assert "mus_musculus" not in renamed_family.pruned_leaves
    assert renamed_family.notes == ("Genes found in the tree under other names: 'mus_muscluus' as 'mus_musculus'.",)


def test_unmatched_genes_are_dropped_only_with_drop_unmatched():
    with pytest.raises(GenesNotInTreeError, match="--drop-unmatched"):
        make_family("dog", "cat", "ENSG002")
    assert make_family("dog", "cat", "ENSG002", drop_unmatched=True).dropped_genes == ("ENSG002", "cat")
    with pytest.raises(GenesNotInTreeError, match="no gene of the table"):
        make_family("cat", drop_unmatched=True)


def test_two_spellings_of_one_gene_are_rejected():
    with pytest.raises(NearMatchError):
        make_family("dog", "Dog", near_matches="accept", drop_unmatched=True)
    with pytest.raises(InputError, match="cannot all be leaf 'dog'"):
        make_family("dog", "Dog", renames=(("Dog", "dog"),))


def test_ambiguous_near_match_is_not_accepted():
    with pytest.raises(GenesNotInTreeError):
        make_family("c", "a", tree="((a.1,a.2),c);", near_matches="accept")


def test_duplicate_leaves_are_rejected_only_if_they_have_transcripts():
    assert make_family("b", "c", tree="((a,b),(a,c));").pruned_leaves == ("a",)
    with pytest.raises(InputError, match="column 9: duplicate leaf"):
        make_family("a", "c", tree="((a,b),(a,c));")


def test_outgroup_requires_no_transcripts():
    rooted_family = make_family("a", "b", "c", tree="(a,b,(c,out));", outgroup="out")
    assert rooted_family.tree.names == ("c", "a", "b", "a+b", "a+c")
