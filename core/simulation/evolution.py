"""The two-level process along one branch. An exon is identified by its position from 5' to 3', in [0, 1)."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from splicewood.simulation.scenario import Scenario

type Exons = frozenset[float]
_FIRST_EXON = 0.0  # stays constitutive, so that no transcript is empty
_EXTRA_DIFFERENCE_PROBABILITY = 0.5  # the probability that a new transcript differs from its source in one more exon


@dataclass
class Gene:
    """A transcript is the set of alternative exons that it includes. No two are equal."""

    constitutive: list[float]
    alternative: list[float]
    transcripts: dict[int, Exons]  # by tree, the oldest first

    def copy(self) -> Gene:
        """Return a copy, as the state of a child at the start of its branch."""
        return Gene(list(self.constitutive), list(self.alternative), dict(self.transcripts))


class Evolution:
    """Events are Poisson processes. An event that would duplicate a transcript, or leave none, is rejected."""

    def __init__(self, scenario: Scenario, random: Random, tree_ids: Iterator[int]):
        self._scenario, self._random, self._tree_ids = scenario, random, tree_ids

    def sample_root(self) -> Gene:
        """Return a root gene, whose transcripts include each alternative exon with probability 0.5."""
        random, count = self._random, self._scenario.alternative_exons
        exons = [random.random() for _ in range(self._scenario.exons - 1)]
        distinct: dict[Exons, None] = {}
        while len(distinct) < self._scenario.transcripts:
            distinct[frozenset(exon for exon in exons[:count] if random.random() < 0.5)] = None
        return Gene(
            [_FIRST_EXON, *exons[count:]], exons[:count], {next(self._tree_ids): included for included in distinct}
        )

    def iterate_events(self, gene: Gene, length: float) -> Iterator[None]:
        """Evolve `gene` along a branch of `length`, yielding after each event."""
        scenario, random = self._scenario, self._random
        events = (
            self._apply_birth,
            self._apply_death,
            self._apply_change,
            self._apply_gain,
            self._apply_loss,
            self._apply_switch,
        )
        gene_rates = scenario.gain_rate, scenario.loss_rate, scenario.switch_rate
        while True:
            transcript_rates = (rate * len(gene.transcripts) for rate in (scenario.death_rate, scenario.change_rate))
            rates = [scenario.birth_rate * scenario.transcripts, *transcript_rates, *gene_rates]
            if not any(rates) or (length := length - random.expovariate(sum(rates))) <= 0:
                return
            random.choices(events, rates)[0](gene)
            yield

    def _apply_birth(self, gene: Gene) -> None:
        difference_count = 1
        while self._random.random() < _EXTRA_DIFFERENCE_PROBABILITY:
            difference_count += 1
        if (exons := self._mutate_transcript(gene, self._choose_tree(gene), difference_count)) is not None:
            gene.transcripts[next(self._tree_ids)] = exons

    def _apply_death(self, gene: Gene) -> None:
        if len(gene.transcripts) > 1:
            del gene.transcripts[self._choose_tree(gene)]

    def _apply_change(self, gene: Gene) -> None:
        if (exons := self._mutate_transcript(gene, tree := self._choose_tree(gene), 1)) is not None:
            gene.transcripts[tree] = exons

    def _apply_gain(self, gene: Gene) -> None:
        exon = self._random.random()
        if self._random.random() < self._scenario.alternative:
            gene.alternative.append(exon)
            gene.transcripts[self._choose_tree(gene)] |= {exon}
        else:
            gene.constitutive.append(exon)

    def _apply_loss(self, gene: Gene) -> None:
        if count := len(gene.alternative) + len(gene.constitutive) - 1:
            if (index := self._random.randrange(count)) < len(gene.alternative):
                self._remove_alternative(gene, index)
            else:
                del gene.constitutive[1 + index - len(gene.alternative)]

    def _apply_switch(self, gene: Gene) -> None:
        """Switch one exon's status. Both directions are equally likely, which keeps the alternative fraction stable."""
        if self._random.random() < 0.5:
            if gene.alternative:
                gene.constitutive.append(self._remove_alternative(gene, self._random.randrange(len(gene.alternative))))
        elif len(gene.constitutive) > 1:
            exon = gene.constitutive.pop(self._random.randrange(1, len(gene.constitutive)))
            gene.alternative.append(exon)
            skipping_tree = self._choose_tree(gene)
            gene.transcripts = {
                tree: included if tree == skipping_tree else included | {exon}
                for tree, included in gene.transcripts.items()
            }

    def _remove_alternative(self, gene: Gene, index: int) -> float:
        """Remove and return the alternative exon at `index`. Of two transcripts that become equal, the younger dies."""
        exon, oldest = gene.alternative.pop(index), dict[Exons, int]()
        for tree, included in gene.transcripts.items():
            oldest.setdefault(included - {exon}, tree)
        gene.transcripts = {tree: included for included, tree in oldest.items()}
        return exon

    def _choose_tree(self, gene: Gene) -> int:
        return self._random.choice(list(gene.transcripts))

    def _mutate_transcript(self, gene: Gene, tree: int, difference_count: int) -> Exons | None:
        flipped = self._random.sample(gene.alternative, min(difference_count, len(gene.alternative)))
        exons = gene.transcripts[tree].symmetric_difference(flipped)
        return None if exons in gene.transcripts.values() else exons
