"""Serialisation and validation of a parsimony result. The document is self-contained: it includes the family."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from splicewood.errors import InputError
from splicewood.family import Family, Source
from splicewood.forests.arrays import FamilyArrays, validate_statuses
from splicewood.forests.document import AncestryRecord, decode_partitions, encode_forests
from splicewood.forests.forest_set import ExonAncestry
from splicewood.io import limits
from splicewood.io.atomic import StrPath
from splicewood.io.family_documents import family_from_dict, make_family_document
from splicewood.io.json_files import (
    check_format_version,
    get_program_record,
    make_corrupt_file_error,
    make_input_records,
    read_json,
    validate_document,
    write_json,
)
from splicewood.parsimony import schema
from splicewood.parsimony.result import Proof, Result, TopologyCounts, assemble_result
from splicewood.parsimony.schema import decode_count, encode_count, settings_from_dict, settings_to_dict
from splicewood.parsimony.settings import MAX_SOLUTIONS, Settings
from splicewood.text import simplify_number
lazy from splicewood.parsimony.extended.forest import Lineages, assemble_extended_result


def write_result(result: Result, path: StrPath) -> None:
    """Write a parsimony result as JSON.

    Parameters
    ----------
    result : Result
        The forests.
    path : str or path-like
        The output file. It is replaced atomically, and never if it is an input.

    Examples
    --------
    >>> import splicewood as sw
    >>> result = sw.infer(sw.example_family("MAG"))
    >>> sw.write_result(result, "result.json")
    """
    write_json(path, result_to_dict(result), result.family.paths)


def result_to_dict(result: Result) -> dict[str, Any]:
    """Convert a parsimony result to the plain data of its JSON document.

    Parameters
    ----------
    result : Result
        The forests.

    Returns
    -------
    dict
        The document. Records that recur are one object, so copy it before changing it.

    Examples
    --------
    >>> import splicewood as sw
    >>> result = sw.infer(sw.example_family("MAG"))
    >>> sw.result_to_dict(result)["cost"]
    31
    """
    family, proof, names = result.family, result.proof, result.family.tree.names
    document: schema.ResultDocument = {
        "format": schema.FORMAT,
        "version": schema.VERSION,
        "program": get_program_record(),
        "settings": settings_to_dict(result.settings),
        "cost": simplify_number(result.cost),
        "lower_bound": simplify_number(result.lower_bound),
        "optimal": proof.optimal,
        "complete": proof.complete,
        "forest_count": encode_count(proof.forest_count),
        "stopped": proof.stopped,
        "forced_links": None if proof.forced_links is None else [names[gene] for gene in sorted(proof.forced_links)],
        "seconds": {stage: round(float(seconds), 6) for stage, seconds in result.seconds.items()},
        **make_family_document(family),
        "statuses": [(row + ord("0")).tobytes().decode() for row in result.statuses],
        **encode_forests(result),  # type: ignore[typeddict-item]  # mypy expects the optional fields in it
    }
    if ancestry := result.ancestry:
        document["ancestry"] = {
            "origin": ancestry.origin,
            "source": make_input_records([ancestry.source])[0] if ancestry.source else None,
            "rates": dict(ancestry.rates),
            "notes": list(ancestry.notes),
            "posterior": ancestry.posterior.tolist(),
        }
    if counts := proof.topologies:
        document["topologies"] = {
            "seen": counts.seen,
            "pruned": counts.pruned,
            "refined": counts.refined,
            "rechecked": counts.rechecked,
        }
    return dict(document)


def read_result(path: StrPath) -> Result:
    """Read a parsimony result from JSON. Its forests are scored again; its proof is not verified.

    Parameters
    ----------
    path : str or path-like
        A file from `write_result` or `splicewood infer --json`.

    Returns
    -------
    Result
        The saved result.

    Examples
    --------
    >>> import splicewood as sw
    >>> result = sw.infer(sw.example_family("MAG"))
    >>> sw.write_result(result, "result.json")
    >>> sw.read_result("result.json").cost
    31.0
    """
    return result_from_dict(read_json(path), str(path))


def result_from_dict(document: Mapping[str, Any], path: str | None = None) -> Result:
    """Return the result in `document`. Raise `InputError` if it is inconsistent."""
    if not isinstance(document, Mapping) or document.get("format") != schema.FORMAT:
        raise InputError(f"this is not a result of 'splicewood infer': its format is not {schema.FORMAT}", path)
    check_format_version(document, schema.VERSION, path)
    family, saved = family_from_dict(document, path), validate_document(document, schema.SavedResult, path)
    settings = settings_from_dict(saved["settings"], path)
    if [len(row) for row in saved["statuses"]] != [len(family.exons)] * len(family.tree):
        raise make_corrupt_file_error("there must be a status for each gene and exon", path)
    digits = np.frombuffer("".join(saved["statuses"]).encode(), np.uint8).reshape(len(family.tree), -1)
    limits.check_limit(len(saved["solutions"]), MAX_SOLUTIONS, "solutions", path)
    partitions, proof = (
        decode_partitions(family, saved["trees"], saved["solutions"], path),
        _decode_proof(family, saved, path),
    )
    try:
        statuses = validate_statuses(FamilyArrays(family), digits - ord("0"))
        if settings.model == "extended":
            result = _decode_extended_result(family, settings, statuses, partitions, proof, saved)
        elif any("source" in tree for tree in saved["trees"]):
            raise ValueError("a tree has a source, but the model is not the extended one")
        else:
            result = assemble_result(family, settings, statuses, partitions, proof, saved["seconds"], keep_order=True)
    except ValueError as error:
        raise make_corrupt_file_error(str(error), path) from None
    if result.cost != saved["cost"]:
        raise make_corrupt_file_error(
            f"it gives a cost of {saved['cost']:g}, but its forests cost {result.cost:g}", path
        )
    return (
        replace(result, ancestry=_decode_ancestry(family, saved["ancestry"], path)) if "ancestry" in saved else result
    )


def _decode_extended_result(
    family: Family,
    settings: Settings,
    statuses: NDArray[np.uint8],
    partitions: NDArray[np.int32],
    proof: Proof,
    saved: schema.SavedResult,
) -> Result:
    """Return the extended result. Raise ValueError unless the leaves, roots and sources give exactly these trees."""

    trees, gene_indices = saved["trees"], {name: gene for gene, name in enumerate(family.tree.names)}
    if proof.complete or [forest["trees"] for forest in saved["solutions"]] != [list(range(len(trees)))]:
        raise ValueError("the extended model gives one forest, of all the trees in order, and no list of ties")
    roots = [gene_indices.get(tree.get("root", ""), -1) for tree in trees]
    if any(("source" in tree) == (root == family.tree.root) for tree, root in zip(trees, roots, strict=True)):
        raise ValueError("a tree must either start in the root gene or have a source")
    if -1 in roots or not all(tree["leaves"] for tree in trees):
        raise ValueError("a tree has an unknown root, or no leaves")
    births = {label: (roots[label], tree["source"]) for label, tree in enumerate(trees) if "source" in tree}
    lineages = Lineages.from_trees(family, partitions[0].tolist(), births)
    result = assemble_extended_result(family, settings, statuses, lineages, proof, saved["seconds"])
    if len(set(zip(partitions[0].tolist(), result.tree_of(0).tolist(), strict=True))) != len(trees):
        raise ValueError("a tree is born though it is closer to its source than the source's heir is")
    return result


def _decode_ancestry(family: Family, saved: AncestryRecord, path: str | None) -> ExonAncestry:
    if [len(row) for row in saved["posterior"]] != [len(family.exons)] * len(family.tree):
        raise make_corrupt_file_error("there must be a posterior for each gene and exon", path)
    source = Source(**saved["source"]) if saved["source"] else None
    return ExonAncestry(np.array(saved["posterior"]), saved["rates"], saved["origin"], source, tuple(saved["notes"]))


def _decode_proof(family: Family, saved: schema.SavedResult, path: str | None) -> Proof:
    gene_indices = {name: gene for gene, name in enumerate(family.tree.names[:-1])}
    forced_names, forest_count = saved["forced_links"], decode_count(saved["forest_count"], path)
    if not gene_indices.keys() >= set(forced_names or ()):
        raise make_corrupt_file_error("a forced link has an unknown gene", path)
    bound, optimal, complete = saved["lower_bound"], saved["optimal"], saved["complete"]
    if not 0 <= bound <= saved["cost"] or (optimal and bound < saved["cost"]) or (complete and not optimal):
        raise make_corrupt_file_error("its cost, lower bound and claims contradict each other", path)
    if complete and forest_count not in (None, len(saved["solutions"])):
        raise make_corrupt_file_error("it claims to list every optimal forest, but does not", path)
    links = None if forced_names is None else frozenset(map(gene_indices.__getitem__, forced_names))
    topology_counts = saved.get("topologies")
    topologies = (
        TopologyCounts(topology_counts["pruned"], topology_counts["refined"], topology_counts["rechecked"])
        if topology_counts
        else None
    )
    return Proof(bound, optimal, complete, forest_count, links, saved["stopped"], topologies)
