"""Choosing a ladder of ever smaller codecs on the pilot's queries, and descending it."""

import math
from dataclasses import dataclass, field, replace
from functools import partial

from niceness.base.executor import dealing_to
from niceness.base.progress import announced_as
from niceness.certifying.goal import Goal
from niceness.certifying.grader import grade
from niceness.certifying.ladder import Rung, descend, rung_costs, screened
from niceness.certifying.pilot import RESOLUTION, least_passing
from niceness.certifying.truth import Truth
from niceness.codecs.base import Line
from niceness.codecs.families import fit_codec
from niceness.codecs.training import Training
from niceness.shrinking.frontier import Candidate
from niceness.stores.plans import CodecSearcher

# Each rung below the pilot's choice is at most this share of the last.
DESCENT = 0.985
# That of a database so large that the pilot sees only part of it.
STEEP_DESCENT = 0.96
# Screened rungs share the confidence, so they are few.
SCREENED_DESCENT, MOST_SCREENED = 0.98, 15


@dataclass
class Chooser:
    training: Training
    goal: Goal
    pilot: Truth
    final: Truth
    rescore: int | None
    near_final: Truth | None = None  # among only the rows near its queries, if that is far fewer
    glance: Truth | None = None  # a small part of such a pilot
    frontier: list[Candidate] = field(default_factory=list)
    slacks: dict[str, float] = field(default_factory=dict)

    def certified(self, lines: list[Line]) -> Rung[CodecSearcher] | None:
        if self.near_final:
            return self._screened(self._ladder(lines), self.near_final)
        ladder, best = (self._searcher(spec, self.final) for spec in self._ladder(lines)), None
        for rung in descend(ladder, self.final, self.goal):
            self._record(rung, "certification", self.final)
            best = rung if rung.passed else best
        return best

    def _screened(self, specs: list[str], near: Truth) -> Rung[CodecSearcher] | None:
        goal = replace(self.goal, delta=self.goal.delta / len(specs))

        def tested(truth: Truth, stage: str, spec: str) -> Rung[CodecSearcher]:
            (rung,) = descend([self._searcher(spec, truth)], truth, goal)
            self._record(rung, stage, truth)
            return rung

        @dealing_to(None)
        def looks_good(spec: str) -> bool:
            return tested(near, "pilot", spec).passed

        last = screened(specs, looks_good, partial(tested, self.final, "certification"))
        return last if last.passed else None

    def best_within_budget(self, lines: list[Line]) -> Rung[CodecSearcher]:
        """Of each line's largest, the pilot's best by recall, which is its steadiest score."""
        specs = list(dict.fromkeys(line.specs[max(line.specs)] for line in lines))
        for spec in specs:
            self.forecast(spec, "pilot")
        tried = zip(self.frontier[-len(specs) :], specs, strict=True)
        _, spec = max(tried, key=lambda pair: (pair[0].scores["recall"], -pair[0].bytes_per_vector))
        (rung,) = descend([self._searcher(spec, self.final)], self.final, self.goal)
        self._record(rung, "certification", self.final)
        return rung

    def forecast(self, spec: str, stage: str, truth: Truth | None = None) -> float:
        """The slack that the certifying queries would show, if they were like the pilot's."""
        truth = truth or self.pilot
        with announced_as(f"Trying {spec}"), dealing_to(None):
            searcher = self._searcher(spec, truth)
            outcomes = grade(searcher, truth)
        slack = self.goal.slack(outcomes, len(self.final.workload.queries))
        self._record(Rung(searcher, outcomes, slack >= 0), stage, truth)
        return slack

    def _searcher(self, spec: str, truth: Truth) -> CodecSearcher:
        with announced_as(f"Fitting {spec}"):
            codec = fit_codec(spec, self.training)
        return CodecSearcher(codec, truth.workload.database, self.rescore)

    def _record(self, rung: Rung[CodecSearcher], stage: str, truth: Truth) -> None:
        codec = rung.searcher.codec
        self.frontier.append(
            Candidate(
                codec.family,
                codec.spec,
                codec.bytes_per_vector,
                codec.model_bytes,
                {name: float(values.mean()) for name, values in rung.outcomes.items()},
                stage,
                len(truth.workload.queries),
                truth.workload.database.shape[0],
                rung.passed,
            )
        )

    def _slack(self, spec: str) -> float:
        if spec not in self.slacks:
            self.slacks[spec] = self.forecast(spec, "pilot")
        return self.slacks[spec]

    def _passes(self, line: Line, size: int) -> bool:
        return self._slack(line.specs[size]) >= 0

    def _choice(self, lines: list[Line]) -> tuple[Line, int]:
        """The smallest size that looks set to pass or, failing that, the likeliest."""
        best: dict[str, tuple[Line, int]] = {}
        for line in lines:
            # Faiss' searches are slow, so there they must look set to beat every family's best.
            glance = self.glance if line.family == "faiss" and best else None
            to_beat = [
                size for family, (_, size) in best.items() if glance or family == line.family
            ]
            ceiling = min(to_beat, default=math.inf) / RESOLUTION
            sizes = sorted(size for size in line.specs if size <= ceiling)
            if sizes and glance and self.forecast(line.specs[sizes[-1]], "pilot", glance) < 0:
                continue
            if sizes and self._passes(line, sizes[-1]):
                best[line.family] = line, least_passing(sizes, partial(self._passes, line))
        if best:
            return min(best.values(), key=lambda found: found[1])
        line = max(lines, key=lambda line: self._slack(line.specs[max(line.specs)]))
        return line, max(line.specs)

    def _ladder(self, lines: list[Line]) -> list[str]:
        line, chosen = self._choice(lines)
        is_large = self.pilot.workload.database.shape != self.final.workload.database.shape
        descent = SCREENED_DESCENT if self.near_final else STEEP_DESCENT if is_large else DESCENT
        sizes = rung_costs(sorted(line.specs), chosen, self.goal, descent)
        sizes = sizes[:MOST_SCREENED] if self.near_final else sizes
        specs = [line.specs[size] for size in sizes]
        has_few_queries = len(self.final.workload.queries) < 2 * self.goal.queries_needed
        if max(line.specs) < 2 * chosen or has_few_queries:
            return self._safer_than(specs[0], sizes[0], lines) + specs
        return specs

    def _safer_than(self, spec: str, size: int, lines: list[Line]) -> list[str]:
        """Lines' largest codecs, to fall back on when the first rung may well fail."""

        def safety(spec: str) -> tuple[float, bool]:
            # On a small pilot, many codecs look as lossless as float16.
            return self._slack(spec), spec == "float16"

        safer = [spec]
        for top, other in sorted(max(line.specs.items()) for line in lines):
            if top > size and safety(other) > safety(safer[-1]):
                safer.append(other)
        return safer[:0:-1]
