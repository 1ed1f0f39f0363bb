"""How often the 95% intervals of `dollo fit` and `dollo sample` cover the truth, on simulated data sets."""

import argparse
import math
import sys
from collections import defaultdict

import numpy as np

from splicewood import dollo
from splicewood.tree import GeneTree

SETTINGS = {
    "one death rate": dollo.Model(),
    "state-dependent death": dollo.Model(death="by_state"),
    "30% unknown": dollo.Model(),
    "30% unknown, state-dependent death": dollo.Model(death="by_state"),
    "30% unknown, per_tip": dollo.Model(unknown="per_tip"),
    "30% unknown, ignored as in BEAST": dollo.Model(unknown="ignore"),
}


def generate_tree(taxon_count: int, total_length: float, random: np.random.Generator) -> GeneTree:
    """Return a Yule tree with independent exponential branch lengths that sum to `total_length`."""
    parents: list[int] = []
    parentless_nodes: list[int] = []
    stack = [(taxon_count, False)]
    while stack:
        size, is_split = stack.pop()
        if size > 1 and not is_split:
            left = int(random.integers(1, size))
            stack += [(size, True), (left, False), (size - left, False)]
            continue
        for _ in range(2 * (size > 1)):
            parents[parentless_nodes.pop()] = len(parents)
        parentless_nodes.append(len(parents))
        parents.append(-1)
    lengths = random.exponential(size=len(parents) - 1)
    names = tuple(f"n{node}" for node in range(len(parents)))
    scaled = (lengths * total_length / lengths.sum()).tolist()
    return GeneTree(names, tuple(parents), (*scaled, None), (False,) * len(parents))


def measure_coverage(setting_index: int, dataset_count: int) -> tuple[dict[tuple[str, str], float], int]:
    """Return the coverage by method and parameter, and the number of runs that did not converge."""
    name, model = list(SETTINGS.items())[setting_index]
    covered, failure_count = defaultdict(list), 0
    for index in range(dataset_count):
        random = np.random.default_rng([setting_index, index])
        mu, kappa = np.exp(random.uniform(0, math.log(5), 2))
        pi2, deaths = random.uniform(0.3, 0.8), [mu * random.uniform(1.5, 5), mu] if model.death == "by_state" else [mu]
        true_values: dict[str, float] = dict(zip(("mu1", "mu2") if len(deaths) > 1 else ("mu",), deaths, strict=True))
        true_values |= {"kappa": kappa, "pi2": pi2, "q12": kappa * pi2, "q21": kappa * (1 - pi2), "lambda": 1500 * mu}
        data = dollo.simulate(
            generate_tree(12, 1, random),
            dollo.Process.of(deaths, kappa=kappa, pi=(1 - pi2, pi2)),
            birth_rate=true_values["lambda"],
            hidden=0.3 * ("unknown" in name),
            seed=int(random.integers(2**32)),
        ).data
        fit, posterior = dollo.fit(data, model), dollo.sample(data, model, dollo.Sampling(seed=index, ess=1000))
        failure_count += (not fit.converged) + (not posterior.converged)
        for parameter, value in true_values.items():
            estimate, summary = fit.parameters[parameter], posterior.parameters[parameter]
            covered["fit", parameter].append(estimate.low <= value <= estimate.high)
            covered["sample", parameter].append(summary.low <= value <= summary.high)
    return {key: float(np.mean(hits)) for key, hits in covered.items()}, failure_count


def main() -> int:
    """Print the coverages, and fail if one is more than 3.5 binomial standard errors from 95%."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", type=int, default=200)
    dataset_count = parser.parse_args().data_sets
    margin, status = 3.5 * math.sqrt(0.95 * 0.05 / dataset_count), 0
    for setting_index, (name, model) in enumerate(SETTINGS.items()):
        coverages, failure_count = measure_coverage(setting_index, dataset_count)
        print(f"{name}: {failure_count} runs did not converge")
        for method in "fit", "sample":
            method_coverages = {
                parameter: fraction for (row_method, parameter), fraction in coverages.items() if row_method == method
            }
            text = "  ".join(f"{parameter} {fraction:.1%}" for parameter, fraction in method_coverages.items())
            print(f"  {method:7} mean {np.mean(list(method_coverages.values())):.1%}:  {text}", flush=True)
        status |= model.unknown != "ignore" and any(abs(fraction - 0.95) > margin for fraction in coverages.values())
    return status


if __name__ == "__main__":
    sys.exit(main())
