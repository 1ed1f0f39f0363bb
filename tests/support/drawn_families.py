"""Families for the figure tests."""

import random

from splicewood import family_from

MARKUP_NAME = '<b>&"é'


def make_markup_family():
    """Return a family with markup in every kind of name, variants, a duplication, a polytomy and branch lengths."""
    tree = f"((('{MARKUP_NAME}':1,b:1)dup:1[&&NHX:D=Y],c:2,d:0.01):1,e:3);"
    rows = [
        (MARKUP_NAME, "<i>t", "e1 <x>=long e3 e4 e5"),
        (MARKUP_NAME, "twin", "e1 <x>=long e3 e4 e5"),
        (MARKUP_NAME, "s", "e1 e3 e4 e5"),
        ("b", "l", "e1 <x>=short e3 e4 e5"),
        ("b", "s", "e1 e3 e4 e5"),
        ("c", "l", "e1 <x>=long e3 e4 e5"),
        ("d", "l", "e1 <x>=long e4 e5"),
        ("e", "l", "e0 e1 <x> e3 e4 e5"),
    ]
    return family_from(tree, rows)


def make_random_family(seed, gene_count=7):
    """Return unrelated transcripts on a random tree, which give many events and usually many ties."""
    rng = random.Random(seed)
    names = [f"gene{'_long' * rng.randrange(3)}{number}" for number in range(gene_count)]
    clades = [f"{name}:{rng.random():.3f}" for name in names]
    while len(clades) > 1:
        rng.shuffle(clades)
        child_count = 3 if len(clades) > 3 and rng.random() < 0.2 else 2
        clades[:child_count] = [f"({','.join(clades[:child_count])}):{rng.random():.3f}[&&NHX:D={rng.choice('YNN')}]"]
    rows = [
        (
            name,
            f"t{number}",
            ["start", *(f"e{exon}{rng.choice(['', '=b']) * (exon == 2)}" for exon in range(7) if rng.random() < 0.6)],
        )
        for name in names
        for number in range(rng.randint(1, 4))
    ]
    return family_from(f"{clades[0]};", rows)
