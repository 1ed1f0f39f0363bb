"""`splicewood exons`: build a family directory from annotations, transcript sequences or coordinates."""

import argparse
import shlex
from pathlib import Path

from splicewood.app.cli import EXIT_INTERRUPTED, EXIT_SUCCESS
from splicewood.app.cli.genomes import add_orthogroups_option, is_genome_input, run_exons_on_genomes
from splicewood.app.cli.input_options import add_tree_options, parse_read_options
from splicewood.app.cli.outputs import add_quiet_option, check_outputs, emit_json, should_print_summary
from splicewood.app.cli.rule_options import add_rule_options, parse_rules
from splicewood.app.cli.terminal import format_paragraphs, run_with_progress
from splicewood.errors import InputError
from splicewood.jobs import Job
lazy from splicewood.exons import output
lazy from splicewood.exons.pipeline import build_exons
lazy from splicewood.exons.sources import read_annotations
lazy from splicewood.exons.table import BuiltTable
lazy from splicewood.io.omissions import LEFT_OUT_FILE_NAME, format_left_out, format_lost_genes


def configure_parser(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `exons` to `parser`."""
    parser.usage = "%(prog)s DIRECTORY -o OUT [options]"
    parser.add_argument(
        "path",
        metavar="DIRECTORY",
        help="a directory with one of: genes.tsv, with the columns species, gene, annotation (GTF, GFF3 or BED12) and "
        "genome (FASTA); a FASTA file of transcripts for each gene, named after its leaf; a table of exon coordinates "
        "on one reference; or Ensembl's data as ThorAxe downloads them. A table may also be given by name",
    )
    parser.add_argument("--output", "-o", required=True, metavar="OUT", help="the output directory")
    parser.add_argument(
        "--gene-tree", metavar="FILE", help="the gene tree (default: tree.nwk in DIRECTORY, or inferred)"
    )
    parser.add_argument("--species-tree", metavar="FILE", help="the rooted species tree (default: species.nwk)")
    parser.add_argument(
        "--clusters",
        metavar="FILE",
        help="ExOrthist's exon clusters, used in place of alignment (default: EX_clusters.tab beside genes.tsv)",
    )
    parser.add_argument("--json", metavar="FILE", help="the exon table and the exclusions; - for standard output")
    add_quiet_option(parser)

    group = parser.add_argument_group("a directory of genomes or transcriptomes, with a table for each orthogroup")
    add_orthogroups_option(group)
    executor_group = group.add_mutually_exclusive_group()
    executor_group.add_argument("--jobs", "-j", type=int, metavar="N", help="processes (default: one for each core)")
    executor_group.add_argument("--scheduler", metavar="ADDRESS", help="use this Dask cluster, as in tcp://HOST:8786")
    add_rule_options(parser)
    add_tree_options(parser)
    parser.set_defaults(run=run_command)


def run_command(args: argparse.Namespace) -> int:
    """Build the exon table, write the family directory, and return the exit status."""
    rules = parse_rules(args)
    if is_genome_input([args.path], args.orthogroups):
        _reject_options(args, ("gene_tree", "clusters", "json"), "one family, not for a directory of genomes")
        return run_exons_on_genomes(args, rules)
    _reject_options(args, ("jobs", "scheduler"), "a directory of genomes")
    options, output_directory = parse_read_options(args), Path(args.output)
    output.check_output_directory(output_directory)
    if args.json and Path(args.json).resolve() in {(output_directory / name).resolve() for name in output.FILES}:
        raise InputError("two outputs have this path", args.json)

    def build_table(job: Job) -> tuple[BuiltTable, str]:
        annotations = read_annotations(args.path, options, job, args.clusters)
        built = build_exons(annotations, args.gene_tree, rules, options, job, species_tree=args.species_tree)
        return built, annotations.describe_source()

    (exon_build, source_description), is_interrupted = run_with_progress(build_table, args.quiet)
    if is_interrupted:
        return EXIT_INTERRUPTED
    if args.json and (output_directory.exists() or Path(args.json).resolve().parent != output_directory.resolve()):
        check_outputs([args.json], exon_build.family.paths)
    output.write_exons(exon_build, output_directory)
    if args.json:
        emit_json(output.exons_to_dict(exon_build), args.json, exon_build.family.paths)
    if should_print_summary(args):
        exclusion_summary = format_left_out(exon_build.left_out) + f". {LEFT_OUT_FILE_NAME} gives each reason" * bool(
            exon_build.left_out
        )
        lines = [
            ("Source", source_description),
            ("Table", output.format_table_size(exon_build)),
            ("Left out", exclusion_summary),
        ]
        if exon_build.family.notes:
            lines += [("Tree", " ".join(exon_build.family.notes))]
        if expression_summary := output.format_expression(exon_build):
            lines += [("Abundance", expression_summary)]
        if exon_build.extended_read_count:
            lines += [("Extended", output.format_extended_reads(exon_build))]
        if exon_build.coding_exceptions:
            lines += [("Kept", output.format_coding_exceptions(exon_build))]
        if exon_build.family.lost_genes:
            lines += [("Lost", format_lost_genes(exon_build.family.lost_genes))]
        lines += [
            ("Written", args.output),
            ("Next", f"splicewood infer {shlex.quote(args.output)} --figure forest.svg"),
        ]
        print(format_paragraphs(lines))
    return EXIT_SUCCESS


def _reject_options(args: argparse.Namespace, names: tuple[str, ...], purpose: str) -> None:
    for name in names:
        if getattr(args, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} is for {purpose}")
