"""The accuracy and speed of Dollo models with branch rates, on simulated data."""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from dollo_calibration import generate_tree
from dollo_speed import run_beast

from splicewood import dollo
from splicewood.dollo.parameters import format_branch_names
from splicewood.dollo.simulation import Simulation
from splicewood.io.family_documents import format_gene_tree
from splicewood.tree import GeneTree

_FIRST_SEED = 1000  # of the coverage; the priors were chosen on lower seeds
SPREAD = 0.6  # of the simulated log rates
QUICK = dollo.Sampling(ess=100, r_hat=1.1)
# BEAST's nearest model: a fixed tree, on which each branch's one rate scales both its gains and its losses.
BEAST_XML = """<beast><taxa>{taxa}</taxa>
<extendedDataType id="type"><extantState code="1"/><deathState code="0"/><ambiguity code="U"/></extendedDataType>
<alignment id="matrix"><dataType idref="type"/>{sequences}</alignment>
<patterns id="patterns" strip="false"><alignment idref="matrix"/></patterns>
<newick id="start" usingHeights="true" usingDates="false">{newick}</newick>
<treeModel id="tree"><tree idref="start"/><rootHeight><parameter id="root"/></rootHeight>
<nodeHeights internalNodes="true"><parameter id="heights"/></nodeHeights></treeModel>
<arbitraryBranchRates id="clock"><treeModel idref="tree"/>
<rates><parameter id="rates" value="1" lower="0"/></rates></arbitraryBranchRates>
<mutationDeathModel id="death"><parameter id="mu" lower="0" value="1"/><dataType idref="type"/></mutationDeathModel>
<alsSiteModel id="sites"><substitutionModel><mutationDeathModel idref="death"/></substitutionModel>
<mutationRate><parameter value="1"/></mutationRate></alsSiteModel>
<alsTreeLikelihood id="als" useAmbiguities="true" integrateGainRate="true"><patterns idref="patterns"/>
<treeModel idref="tree"/><alsSiteModel idref="sites"/><arbitraryBranchRates idref="clock"/>
<observationProcess type="anyTip"/></alsTreeLikelihood>
<operators id="operators">
<scaleOperator scaleFactor="0.85" weight="1"><parameter idref="rates"/></scaleOperator></operators>
<mcmc id="mcmc" chainLength="{iterations}" autoOptimize="true" fullEvaluation="0"><posterior id="posterior">
<prior id="prior"><logNormalPrior mean="0" stdev="0.6" offset="0" meanInRealSpace="false"><parameter idref="rates"/>
</logNormalPrior></prior><likelihood id="likelihood"><alsTreeLikelihood idref="als"/></likelihood></posterior>
<operators idref="operators"/>
<log logEvery="10" fileName="rates.log"><parameter idref="rates"/><likelihood idref="likelihood"/></log></mcmc></beast>
"""


def simulate_branch_rates(tree: GeneTree, characters: int, seed: int) -> tuple[Simulation, dict[str, float]]:
    """Simulate binary characters with log-normal branch rates. Return the true rates too."""
    random = np.random.default_rng([seed, 1])
    names = [*format_branch_names(tree, "loss"), *format_branch_names(tree, "gain"), "root_ratio"]
    values = dict(zip(names, np.exp(random.normal(0, SPREAD, len(names))).tolist(), strict=True))
    rates = dollo.Rates(dollo.Process.of(1), values=values | {"lambda": 1})
    survival, _, weights = (np.exp(table).ravel() for table in rates.to_batch(tree).compute_log_transitions())
    unseen = np.array([float(bool(children)) for children in tree.children])
    for node, parent in enumerate(tree.parents[:-1]):
        unseen[parent] *= 1 - survival[node] * (1 - unseen[node])
    birth_rate = characters / float(weights @ (1 - unseen))
    true_rates = {name: value * (birth_rate if name.startswith("gain") else 1) for name, value in values.items()}
    return dollo.simulate(tree, rates, birth_rate=birth_rate, seed=seed), true_rates


def measure_comparisons(count: int) -> None:
    """Compare the three unrooted trees of four taxa, of which two that are not sisters have long branches."""
    preferred_count = decisive_error_count = 0
    for seed in range(count):
        random = np.random.default_rng(seed)
        a, c, b, d, left, right = (
            *random.uniform(0.7, 2, 2),
            *random.uniform(0.05, 0.2, 2),
            *random.uniform(0.05, 0.15, 2),
        )
        tree = GeneTree(tuple("abxcdyr"), (2, 2, 6, 5, 5, 6, -1), (a, b, left, c, d, right, None), (False,) * 7)
        data = dollo.simulate(tree, dollo.Process.of(1), characters=3000, seed=seed).data
        datasets = [
            replace(data, tree=replace(tree, names=tuple(names))) for names in ("abxcdyr", "acxbdyr", "adxcbyr")
        ]
        true_tree = dollo.compare(datasets, sampling=QUICK).trees[0]
        preferred_count += true_tree.rank == 1
        decisive_error_count += true_tree.evidence == "decisive"
        print(
            f"{seed + 1} matrices: true tree first in {preferred_count}, decisively rejected in {decisive_error_count}"
        )


def measure_coverage(count: int) -> None:
    """Print how often the 95% intervals cover the truth, on 8 taxa and about 2,000 characters."""
    hits: dict[str, list[bool]] = defaultdict(list)
    model = dollo.Model(branch_rates=True)
    for seed in range(_FIRST_SEED, _FIRST_SEED + count):
        tree = generate_tree(8, 3, np.random.default_rng(seed))
        simulation, true_rates = simulate_branch_rates(tree, 2000, seed)
        data, sampling = simulation.data, dollo.Sampling(ess=300, r_hat=1.05)
        posterior = dollo.sample(data, model, sampling)
        for method, result in ("sample", posterior), ("fit", dollo.fit(data, model)):
            for name, value in true_rates.items():
                interval = result.parameters[name]
                hits[f"{method} {name[:4]}"].append(interval.low <= value <= interval.high)
        rates = dollo.median_rates(posterior, model)
        low, high = dollo.ancestors(
            data, model, rates=rates, traces=posterior.traces, per_character=False
        ).intervals.live.T
        true_counts = (simulation.history > 0).sum(axis=0)
        hits["ancestors"] += ((low <= true_counts) & (true_counts <= high))[list(map(bool, tree.children))].tolist()
        print(f"seed {seed}:", ", ".join(f"{name} {np.mean(values):.1%}" for name, values in hits.items()))


def measure_speed(taxon_count: int) -> None:
    """Print the CPU time of a fit and of an ESS of 400, for about 20,000 characters."""
    tree = generate_tree(taxon_count, 0.1 * taxon_count, np.random.default_rng(0))
    data, model = simulate_branch_rates(tree, 20_000, 0)[0].data, dollo.Model(branch_rates=True)
    start = time.process_time()
    fit = dollo.fit(data, model)
    print(f"fit: {time.process_time() - start:.2f} CPU s, converged: {fit.converged}")
    start = time.process_time()
    posterior = dollo.sample(data, model, dollo.Sampling(ess=400))
    seconds, ess = time.process_time() - start, min(summary.ess for summary in posterior.parameters.values())
    print(f"sample: {seconds:.1f} CPU s, least ESS {ess:,.0f}, converged: {posterior.converged}")


def measure_beast(taxon_count: int, iterations: int) -> None:
    """Print BEAST's least ESS per CPU second on the matrix of `measure_speed`. It needs `beast-mcmc` on the PATH."""
    tree = generate_tree(taxon_count, 0.1 * taxon_count, np.random.default_rng(0))
    matrix = simulate_branch_rates(tree, 20_000, 0)[0].data.matrix
    sequences = [
        f'<sequence><taxon idref="{taxon}"/>{"".join(map(str, column.tolist()))}</sequence>'
        for taxon, column in zip(matrix.taxa, matrix.cells.T, strict=True)
    ]
    taxa = "".join(f'<taxon id="{taxon}"/>' for taxon in matrix.taxa)
    with tempfile.TemporaryDirectory() as directory:
        path, newick = Path(directory, "model.xml"), format_gene_tree(tree)
        path.write_text(
            BEAST_XML.format(taxa=taxa, sequences="\n".join(sequences), newick=newick, iterations=iterations)
        )
        iteration_rate, ess_rate, _ = run_beast(path, Path(directory))
    print(f"BEAST: {iteration_rate:,.0f} iterations and a least ESS of {ess_rate:.3f} per CPU second, without start-up")


def main() -> int:
    """Run one measurement."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurement", choices=("compare", "coverage", "speed", "beast"))
    parser.add_argument("--count", type=int, default=100, help="of matrices")
    parser.add_argument("--taxa", type=int, default=50, help="for speed and beast")
    parser.add_argument("--iterations", type=int, default=50_000, help="for beast")
    options = parser.parse_args()
    if options.measurement == "speed":
        measure_speed(options.taxa)
    elif options.measurement == "beast":
        measure_beast(options.taxa, options.iterations)
    else:
        (measure_comparisons if options.measurement == "compare" else measure_coverage)(options.count)
    return 0


if __name__ == "__main__":
    sys.exit(main())
