import random

import pytest

from splicewood import InputError, ReadOptions, read_tree
from splicewood.errors import TreeChoiceError, UnrootedTreeError
from splicewood.io.newick import quote_label


@pytest.fixture
def parse_tree(tmp_path):
    def write_and_read_tree(text, need_lengths=False, **options):
        (tmp_path / "tree").write_text(text, encoding="utf-8")
        return read_tree(tmp_path / "tree", ReadOptions(**options), need_lengths)

    return write_and_read_tree


def format_subtree(tree, gene=None):
    """Return the subtree of `gene` as Newick, without internal node names."""
    gene = tree.root if gene is None else gene
    children = ",".join(format_subtree(tree, child) for child in tree.children[gene])
    length = "" if tree.lengths[gene] is None else f":{tree.lengths[gene]:g}"
    return (f"({children})" if children else quote_label(tree.names[gene])) + length


BEAST_NEXUS = """#NEXUS
[written by a program; with a semicolon]
Begin taxa;
    Dimensions ntax=3;
    Taxlabels a 'b b' c ;
End;
Begin trees;
    Translate
        1 a,
        2 'b b',
        3 c
    ;
tree STATE_0 [&lnP=-1.5,joint=-2] = [&R] ((1[&rate=1,hpd={0.1,0.2}]:1.0,2:[&rate=2]1.0):1.0,3:2.0);
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("((a,b),c);", "(c,(a,b))"),
        ("(c,(b,a))", "(c,(a,b))"),
        ("((a:1,b)95/100:2E-1,c:1e+1);", "(c:10,(a:1,b):0.2)"),
        ("[&R] [x[y]z] (\r\n( a [&a=1,b=2] :[c]1[100],\n b )[;] , c ) ;\n\n", "(c,(a:1,b))"),
        ("(('it''s',\"b, (b);\"),Homo sapiens);", "('Homo sapiens',('b, (b);',\"it's\"))"),
        ("((5'UTR,b),3'UTR);", '("3\'UTR",("5\'UTR",b))'),
        ("((((a:1):2,b:1):1,c:1));", "(c:1,(a:3,b:1):1)"),
        ("(((a):2,b:1),c);", "(c,(a,b:1))"),
        ("((a,b),c)\n100:0.0;", "(c,(a,b)):0"),
        ("[&R] (a,b,c);", "(a,b,c)"),
        ("((a:-1,b:1),c);", "(c,(a,b:1))"),
        ("\ufeff# a remark\n```newick\n((a,b),c);\n```\n", "(c,(a,b))"),
        ("a;", "a"),
        (BEAST_NEXUS, "(c:2,(a:1,'b b':1):1)"),
        (BEAST_NEXUS + "End;", "(c:2,(a:1,'b b':1):1)"),
        ("#nexus\nbegin trees; TREE * t=((a,b),c); end;", "(c,(a,b))"),
        ("#NEXUS\nbegin taxa; taxlabels x y z; end; begin trees; tree t = ((1,2),3); end;", "(z,(x,y))"),
        ("#NEXUS\nbegin taxa; taxlabels 3 2 1; end; begin trees; tree t = ((1,2),3); end;", "(3,(1,2))"),
    ],
)
def test_valid_tree_is_parsed(parse_tree, text, expected):
    assert format_subtree(parse_tree(text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("((a,b),c;", r"line 1, column \d+: .*a '\)' is missing"),
        ("(a,b),c);", r"column 6: .*a '\(' is missing"),
        ("((a,),c);", "column 5: a leaf has no name"),
        ("((a,b),\nc:x);", "line 2, column 3: expected a branch length"),
        ("((a:nan,b),c);", "expected a branch length"),
        ("((a:1e999,b),c);", "expected a branch length"),
        ("((a[,b),c);", "column 4: .*never closed"),
        ("(('a,b),c);", "quote is not closed"),
        ("((a,b),c)\n((a,c),b)", "several trees need a ';'"),
        ("((a,b),\n(c,a));", r"line 2, column 4: duplicate leaf: 'a' .*line 1, column 3"),
        ("gene\ttranscript\texons\n", "not a tree"),
        (" \n", "the file is empty"),
        ("#NEXUS\nbegin data; end;", "no tree in it"),
        ("#NEXUS\nbegin trees; translate 1 a 2 b; tree t = (1,2); end;", "line 2, column 24: expected one name"),
        ("#NEXUS\nbegin trees; translate 1 a, 1 b; tree t = (1,2); end;", "translated twice"),
    ],
)
def test_invalid_tree_raises_input_error(parse_tree, text, message):
    with pytest.raises(InputError, match=message):
        parse_tree(text)


def test_ancestors_keep_names_and_duplications_but_not_supports(parse_tree):
    tree = parse_tree("(((a,b)0.98[&&NHX:S=x:D=Y],c)Node7/95/100[&&NHX:D=N],d)100;")
    assert tree.names == ("d", "c", "a", "b", "a+b", "Node7", "a+d")
    assert [name for name, is_duplication in zip(tree.names, tree.duplications, strict=True) if is_duplication] == [
        "a+b"
    ]


def test_multiple_trees_require_tree_option(parse_tree):
    nexus = BEAST_NEXUS + "tree second = ((1,3),2);"
    with pytest.raises(TreeChoiceError, match=r"2 trees.*--tree") as exception_info:
        parse_tree(nexus)
    assert exception_info.value.trees == ("STATE_0", "second")
    assert (
        format_subtree(parse_tree(nexus, tree="second")) == format_subtree(parse_tree(nexus, tree=2)) == "('b b',(a,c))"
    )
    assert format_subtree(parse_tree("((a,b),c);((a,c),b)", tree="2")) == "(b,(a,c))"
    for tree in (None, 0, 3, "third"):
        with pytest.raises(TreeChoiceError):
            parse_tree("((a,b),c);\n((a,c),b);", tree=tree)


@pytest.mark.parametrize(
    "text", ["(a,b,(c,d));", "((a,b,c));", "[&U] ((a,b),c);", "#NEXUS begin trees; utree t = ((a,b),c); end;"]
)
def test_unrooted_trees_are_rejected(parse_tree, text):
    with pytest.raises(UnrootedTreeError, match=r"--outgroup.*--midpoint.*--keep-root") as exception_info:
        parse_tree(text)
    assert not exception_info.value.has_lengths
    assert len(parse_tree(text, keep_root=True).leaves) == len(exception_info.value.leaves)


UNROOTED_NEWICK = "(a:1,b:2,(c:1,d:9)x:1);"


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (UNROOTED_NEWICK, {"outgroup": "c"}, "(c:0.5,(d:9,(a:1,b:2):1):0.5)"),
        (UNROOTED_NEWICK, {"outgroup": ("a", "b")}, "((a:1,b:2):0.5,(c:1,d:9):0.5)"),
        (UNROOTED_NEWICK, {"outgroup": "c, d"}, "((a:1,b:2):0.5,(c:1,d:9):0.5)"),
        (UNROOTED_NEWICK, {"midpoint": True}, "(d:6,(c:1,(a:1,b:2):1):3)"),
        ("(a,b,(c,d));", {"outgroup": "d"}, "(d,(c,(a,b)))"),
        ("(a:1,(b:1,c:1):3);", {"outgroup": "a"}, "(a:1,(b:1,c:1):3)"),
        ("(a:1,(b:1,c:1):3);", {"outgroup": "b"}, "(b:0.5,(a:4,c:1):0.5)"),
        ("(((a:1,(b:1,c:1):3):7));", {"outgroup": "b"}, "(b:0.5,(a:4,c:1):0.5)"),
        ("(a:2,b:2,c:1);", {"midpoint": True}, "(a:2,b:2,c:1)"),
    ],
)
def test_rooting_gives_expected_tree(parse_tree, text, options, expected):
    assert format_subtree(parse_tree(text, **options)) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (UNROOTED_NEWICK, {"outgroup": "C"}, "Did you mean 'c'"),
        (UNROOTED_NEWICK, {"outgroup": "a,c"}, "no branch separates"),
        (UNROOTED_NEWICK, {"outgroup": "a,b,c,d"}, "no branch separates"),
        ("(a:1,b,c:1);", {"midpoint": True}, "column 6: the branch to 'b' has no length"),
        ("(a:1,\nb:-2,c:1);", {"midpoint": True}, "line 2, column 1: .*negative length"),
        ("(a:0,b:0,c:0);", {"midpoint": True}, "no midpoint"),
        ("(a:1,(b:-2,c:1):1);", {"need_lengths": True}, "column 7: .*negative length"),
        ("(a:1,(b:2,c:1));", {"need_lengths": True}, "this branch has no length"),
    ],
)
def test_invalid_outgroup_or_length_raises_input_error(parse_tree, text, options, message):
    with pytest.raises(InputError, match=message):
        parse_tree(text, **options)


def compute_depths(tree):
    """Return the distance from each leaf of `tree` to each of its ancestors."""
    depths_by_leaf = {}
    for leaf in tree.leaves:
        gene, depths_by_leaf[tree.names[leaf]], total = leaf, {leaf: 0}, 0
        while gene != tree.root:
            total += tree.lengths[gene]
            gene = tree.parents[gene]
            depths_by_leaf[tree.names[leaf]][gene] = total
    return depths_by_leaf


def compute_distances(tree):
    leaf_depths = compute_depths(tree)
    return {
        (leaf, other_leaf): min(
            leaf_depths[leaf][gene] + leaf_depths[other_leaf][gene]
            for gene in leaf_depths[leaf].keys() & leaf_depths[other_leaf]
        )
        for leaf in leaf_depths
        for other_leaf in leaf_depths
    }


@pytest.mark.parametrize("seed", range(60))
def test_rerooting_preserves_distances_and_finds_midpoint(parse_tree, seed):
    rng = random.Random(seed)
    nodes = [f"t{leaf}:{rng.randint(1, 4)}" for leaf in range(rng.randint(2, 12))]
    while len(nodes) > 1:
        rng.shuffle(nodes)
        size = rng.choice([1, 2, 2, 3])
        nodes = [f"({','.join(nodes[:size])}):{rng.randint(0, 4)}", *nodes[size:]]
    expected = compute_distances(parse_tree(nodes[0], keep_root=True))
    midpoint_tree, outgroup_tree = parse_tree(nodes[0], midpoint=True), parse_tree(nodes[0], outgroup="t1")
    assert compute_distances(midpoint_tree) == compute_distances(outgroup_tree) == expected
    assert (
        max(leaf_depths[midpoint_tree.root] for leaf_depths in compute_depths(midpoint_tree).values())
        == max(expected.values()) / 2
    )
    assert outgroup_tree.parents[outgroup_tree.names.index("t1")] == outgroup_tree.root
    assert format_subtree(parse_tree(format_subtree(midpoint_tree), keep_root=True)) == format_subtree(midpoint_tree)


def test_tree_depth_may_exceed_recursion_limit(parse_tree):
    depth = 20_000
    text = "(" * depth + "t0:1" + "".join(f",t{leaf}:1):1" for leaf in range(1, depth + 1))
    assert len(parse_tree(text).leaves) == len(parse_tree(text, outgroup="t0").leaves) == depth + 1
