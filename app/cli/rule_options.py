"""The options of the transcript filters."""

import argparse

from splicewood.exons.genetic_codes import parse_code_assignments
from splicewood.exons.rules import Rules


def add_rule_options(parser: argparse.ArgumentParser, title: str = "filters") -> None:
    """Add the options that `parse_rules` reads to `parser`, in a group called `title`."""
    default_rules = Rules()
    group = parser.add_argument_group(f"{title} (default: the coding sequence of complete transcripts)")
    group.add_argument("--utrs", action="store_true", help="include untranslated regions, aligned as nucleotides")
    group.add_argument("--non-coding", action="store_true", help="include non-coding transcripts; implies --utrs")
    group.add_argument("--keep-incomplete", action="store_true", help="keep transcripts that appear truncated")
    for option, default, help_text in (
        ("--max-tsl", default_rules.max_tsl, "the maximum transcript support level, from 1 to 5"),
        ("--min-intron", default_rules.min_intron, "the minimum intron length, in bases"),
        (
            "--min-orf",
            default_rules.min_orf,
            "the minimum ORF length in codons, where the coding sequence is not annotated",
        ),
    ):
        group.add_argument(option, type=int, default=default, metavar="N", help=f"{help_text} (default: {default})")
    for option, help_text in (
        ("--min-isoform-fraction", "the minimum fraction of its gene's expression, from 0 to 1"),
        ("--min-tpm", "the minimum TPM; both need every species' expression, and keep the major isoform"),
    ):
        group.add_argument(option, type=float, default=0.0, metavar="X", help=help_text)
    group.add_argument(
        "--genetic-code",
        action="append",
        default=[],
        metavar="[SPECIES=]CODE",
        help="NCBI's translation table, by number or name; repeatable (default: the annotation's, or 1)",
    )


def parse_rules(args: argparse.Namespace) -> Rules:
    """Return the `Rules` that the filter options in `args` specify."""
    filters = {name: getattr(args, name) for name in Rules.__dataclass_fields__ if "genetic_code" not in name}
    default_code, species_codes = parse_code_assignments(args.genetic_code)
    return Rules(**filters, genetic_code=default_code, species_genetic_codes=species_codes)
