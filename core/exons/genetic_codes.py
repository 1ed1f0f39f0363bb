"""NCBI's genetic codes, from Biopython's tables."""

from collections.abc import Iterable
from functools import cache
from itertools import product
from typing import NamedTuple

lazy from Bio.Data import CodonTable

from splicewood.errors import InputError
from splicewood.text import quote_name

STANDARD_CODE = 1


class GeneticCode(NamedTuple):
    """A translation table. In codes 27, 28 and 31, a stop codon also encodes an amino acid."""

    amino_acids: str  # of the 64 codons in TCAG order, with * for a stop
    start_codons: frozenset[str]
    stop_codons: frozenset[str]


def list_genetic_codes() -> dict[int, str]:
    """Return the name of each genetic code, by NCBI's number."""
    return {number: table.names[0] for number, table in CodonTable.unambiguous_dna_by_id.items()}


@cache
def get_genetic_code(number: int) -> GeneticCode:
    """Return the genetic code with NCBI's `number`."""
    table = CodonTable.unambiguous_dna_by_id[number]
    amino_acids = "".join(table.forward_table.get("".join(codon), "*") for codon in product("TCAG", repeat=3))
    return GeneticCode(amino_acids, frozenset(table.start_codons), frozenset(table.stop_codons))


def parse_genetic_code(value: int | str) -> int:
    """Return the number of the genetic code that `value` gives by number or by name, in any case."""
    text = str(value).strip().casefold()
    if text == str(STANDARD_CODE):  # the default, which must not import Biopython
        return STANDARD_CODE
    for number, table in CodonTable.unambiguous_dna_by_id.items():
        if text in (str(number), *(name.casefold() for name in table.names if name)):
            return int(number)
    numbers = ", ".join(map(str, list_genetic_codes()))
    raise InputError(
        f"genetic_code must be the name or number of an NCBI table ({numbers}), got {quote_name(str(value))}"
    )


def parse_code_assignments(assignments: Iterable[str]) -> tuple[int, dict[str, int]]:
    """Parse `CODE` and `SPECIES=CODE` entries into the default genetic code and the code of each species."""
    codes: dict[str, int] = {}
    for assignment in assignments:
        species, _, value = assignment.rpartition("=")
        if codes.setdefault(species.strip(), code := parse_genetic_code(value)) != code:
            raise InputError(f"there are two genetic codes for {quote_name(species) if species else 'all species'}")
    return codes.pop("", STANDARD_CODE), codes
