"""`splicewood simulate`: a family from the two-level model, with its true forest."""

import argparse
from dataclasses import fields
from pathlib import Path

from splicewood.app.cli import EXIT_SUCCESS
from splicewood.app.cli.input_options import add_root_options
from splicewood.app.cli.outputs import add_quiet_option, check_outputs, emit_json, should_print_summary
from splicewood.app.cli.terminal import format_paragraphs, run_with_progress
from splicewood.errors import InputError
from splicewood.io.files import InputFile
from splicewood.io.options import ReadOptions
from splicewood.io.trees import read_tree
from splicewood.simulation.files import FILES, check_output_directory, simulation_to_dict, write_simulation
from splicewood.simulation.scenario import SHAPES, Scenario
from splicewood.simulation.simulator import simulate
from splicewood.text import format_count

_OPTION_GROUPS = {
    "the family": {
        "transcripts": "the number of transcripts of the root gene",
        "exons": "the number of exons of the root gene",
        "alternative": "the fraction of exons that transcripts may skip",
        "unannotated": "the fraction of the leaves' transcripts to hide; every gene keeps one",
        "seed": "the random seed",
    },
    "rates, as events on a branch of mean length": {
        "birth_rate": "births per transcript of the root gene",
        "death_rate": "deaths per transcript",
        "change_rate": "exon inclusions and exclusions per transcript",
        "gain_rate": "exons that a gene gains",
        "loss_rate": "exons that a gene loses",
        "switch_rate": "a gene's exons that switch between alternative and constitutive",
    },
}


def configure_parser(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `simulate` to `parser`."""
    default_scenario = Scenario()
    parser.usage = "%(prog)s -o DIRECTORY [options]"
    parser.add_argument(
        "--output",
        "-o",
        dest="out",
        required=True,
        metavar="DIRECTORY",
        help=f"the output directory, for {', '.join(FILES)}",
    )
    parser.add_argument("--json", metavar="FILE", help="a copy of the true forest; - for standard output")
    add_quiet_option(parser)
    group = parser.add_argument_group("the gene tree")
    group.add_argument(
        "--genes", type=int, metavar="N", help=f"the number of leaves (default: {default_scenario.genes})"
    )
    group.add_argument("--shape", choices=SHAPES, help=f"(default: {default_scenario.shape})")
    group.add_argument("--tree", metavar="FILE", help="a tree file, instead of --genes and --shape")
    add_root_options(group)
    for title, options in _OPTION_GROUPS.items():
        group = parser.add_argument_group(title)
        for name, help_text in options.items():
            default, flag = getattr(default_scenario, name), "--" + name.replace("_", "-")
            metavar = "N" if isinstance(default, int) else "X"
            group.add_argument(flag, type=type(default), metavar=metavar, help=f"{help_text} (default: {default:g})")
    parser.set_defaults(run=run_command)


def run_command(args: argparse.Namespace) -> int:
    """Simulate a family, write the output directory, and return the exit status."""
    explicit_settings = {
        field.name: value for field in fields(Scenario) if (value := getattr(args, field.name)) is not None
    }
    scenario, tree, sources = Scenario(**explicit_settings), None, []
    if args.tree is not None:
        if explicit_settings.keys() & {"genes", "shape"}:
            raise InputError("--tree cannot be combined with --genes or --shape")
        root_options = ReadOptions(
            outgroup=tuple(args.outgroup or ()), midpoint=args.midpoint, keep_root=args.keep_root
        )
        tree, sources = read_tree(args.tree, root_options), [InputFile(args.tree).to_source("tree")]
    elif args.outgroup or args.midpoint or args.keep_root:
        raise InputError("--outgroup, --midpoint and --keep-root require --tree")
    check_output_directory(args.out, sources)
    simulation, _ = run_with_progress(lambda job: simulate(scenario, tree, job=job), args.quiet)
    write_simulation(simulation, args.out, sources)
    if args.json is not None:
        protected_paths = [*(source.path for source in sources), *(str(Path(args.out, name)) for name in FILES[:2])]
        check_outputs([args.json], protected_paths)
        emit_json(simulation_to_dict(simulation, sources), args.json)
    if should_print_summary(args):
        family = simulation.family
        sizes = (len(family.tree.leaves), "gene"), (len(family.transcripts), "transcript"), (len(family.exons), "exon")
        unannotated_note = f"; {format_count(simulation.hidden, 'more transcript')} left unannotated" * bool(
            simulation.hidden
        )
        paragraphs = [
            ("Simulated", ", ".join(format_count(*size) for size in sizes) + unannotated_note),
            ("Truth", format_count(len(simulation.trees), "transcript tree")),
            ("Written", ", ".join(str(Path(args.out, name)) for name in FILES)),
        ]
        print(format_paragraphs(paragraphs))
    return EXIT_SUCCESS
