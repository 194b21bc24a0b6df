"""Choosing a codec on the pilot queries, and certifying it on the others.

The pilot fixes a ladder of ever smaller codecs. Each rung is then tested at the full `delta`, and
the descent ends at the first failure. Any wrong answer needs the first rung that truly misses the
target to pass its test, which has a chance of at most `delta`, however many were tried.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field

from niceness.engine.progress import announced_as
from niceness.reducers.codecs.base import Line
from niceness.reducers.codecs.families import fit_codec
from niceness.reducers.codecs.training import Training
from niceness.reducers.codecs.trial import Outcomes, Trial
from niceness.results.certificate import Candidate
from niceness.stats.certificates import Goal

# The pilot places a line's smallest passing size to within this factor.
RESOLUTION = 1.03
# The first rungs, as multiples of that size. A small pilot says little about accuracy.
HEADROOM = {"recall": (4, 2, 1.4, 1.2, 1.12), "accuracy_loss": (32, 16, 8, 5, 3, 2, 1.6, 1.3, 1.15)}
# From there each rung is at most this share of the last.
DESCENT = 0.985
# That of a database so large that the pilot sees only part of it.
STEEP_DESCENT = 0.96


@dataclass
class Chooser:
    training: Training
    goal: Goal
    pilot: Trial
    final: Trial
    frontier: list[Candidate] = field(default_factory=list)
    margins: dict[str, float] = field(default_factory=dict)

    def certified(self, lines: list[Line]) -> tuple[str, Outcomes] | None:
        best = None
        for spec in self._ladder(lines):
            outcomes = self.record(spec, "certification")
            if not self.frontier[-1].passed:
                break
            best = spec, outcomes
        return best

    def record(self, spec: str, stage: str) -> Outcomes:
        trial = self.final if stage == "certification" else self.pilot
        with announced_as(f"{'Certifying' if trial is self.final else 'Trying'} {spec}"):
            codec = fit_codec(spec, self.training)
            outcomes = trial.run(codec)
        margin = self.goal.margin(outcomes, len(self.final.workload.queries))
        if stage == "pilot":
            self.margins[spec] = margin
        self.frontier.append(
            Candidate(
                codec.family,
                codec.spec,
                codec.bytes_per_vector,
                codec.model_bytes,
                {name: float(values.mean()) for name, values in outcomes.items()},
                stage,
                len(trial.workload.queries),
                trial.workload.database.shape[0],
                margin >= 0,
            )
        )
        return outcomes

    def _margin(self, spec: str) -> float:
        if spec not in self.margins:
            self.record(spec, "pilot")
        return self.margins[spec]

    def _choice(self, lines: list[Line]) -> tuple[Line, int]:
        """The smallest size that looks set to pass or, failing that, the likeliest."""
        best: dict[str, tuple[Line, int]] = {}
        for line in lines:
            ceiling = best[line.family][1] / RESOLUTION if line.family in best else max(line.specs)
            sizes = sorted(size for size in line.specs if size <= ceiling)
            if sizes and self._margin(line.specs[sizes[-1]]) >= 0:
                best[line.family] = line, self._least_passing(line, sizes)
        if best:
            return min(best.values(), key=lambda found: found[1])
        line = max(lines, key=lambda line: self._margin(line.specs[max(line.specs)]))
        return line, max(line.specs)

    def _least_passing(self, line: Line, sizes: list[int]) -> int:
        failing, passing = -1, len(sizes) - 1
        while passing - failing > 1 and (
            failing < 0 or sizes[passing] > RESOLUTION * sizes[failing]
        ):
            # Until one fails, halve: the answer is seldom near the smallest size.
            aim = (sizes[failing] * sizes[passing]) ** 0.5 if failing >= 0 else sizes[passing] / 2
            middle = min(passing - 1, bisect_left(sizes, aim, lo=failing + 1))
            passes = self._margin(line.specs[sizes[middle]]) >= 0
            failing, passing = (failing, middle) if passes else (middle, passing)
        return sizes[passing]

    def _ladder(self, lines: list[Line]) -> Iterator[str]:
        line, chosen = self._choice(lines)
        sizes = sorted(line.specs)
        headroom = max((HEADROOM[name] for name in self.goal.targets), key=len)
        places = {min(len(sizes) - 1, bisect_left(sizes, chosen * factor)) for factor in headroom}
        has_few_queries = len(self.final.workload.queries) < 2 * (self.goal.queries_needed() or 0)
        if sizes[-1] < 2 * chosen or has_few_queries:
            yield from self._safer_than(line.specs[sizes[max(places)]], sizes[max(places)], lines)
        yield from (line.specs[sizes[place]] for place in sorted(places, reverse=True))
        is_large = self.pilot.workload.database.shape != self.final.workload.database.shape
        last = sizes[min(places)]
        for size in reversed(sizes):
            if size <= last * (STEEP_DESCENT if is_large else DESCENT):
                last = size
                yield line.specs[size]

    def _safer_than(self, spec: str, size: int, lines: list[Line]) -> list[str]:
        """Lines' largest codecs, to fall back on when the first rung may well fail."""

        def safety(spec: str) -> tuple[float, bool]:
            # On a small pilot, many codecs look as lossless as float16.
            return self._margin(spec), spec == "float16"

        safer = [spec]
        for top, other in sorted(max(line.specs.items()) for line in lines):
            if top > size and safety(other) > safety(safer[-1]):
                safer.append(other)
        return safer[:0:-1]
