"""Acknowledged writes that a collection loses to `kill -9`. An argument sets the number of rounds.

In each round, two writers and a process that rebuilds the index are killed at random moments. The
rows are then compared with the calls that had returned, and searches with brute force. A kill
leaves the system's cache of the file whole, so this says nothing about a power cut.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import niceness
from benchmarks.common import describe_machine, show
from tests.collection import workers

ROUNDS_PER_FILE = 5  # so that the file stays small, and is quick to rebuild and to check


def kills(folder, n_rounds):
    original, rng, counts = workers.filled(folder / "docs.db"), np.random.default_rng(0), Counter()
    with niceness.Collection(original) as docs:
        start = time.perf_counter()
        docs.optimize()
        max_seconds = 3 * (time.perf_counter() - start)  # so that kills reach all of a rebuild
    for done in range(0, n_rounds, ROUNDS_PER_FILE):
        with tempfile.TemporaryDirectory() as own:
            path, count = workers.copied(original, Path(own)), min(ROUNDS_PER_FILE, n_rounds - done)
            counts.update(workers.kill_at_random(path, count, max_seconds, rng))
    show(f"Writes acknowledged in {n_rounds} rounds of three kills", f"{counts['acknowledged']:,}")
    show("  lost", counts["lost"], "0")
    show("  calls that were partly written", counts["partial"], "0")
    show("Rebuilds killed", counts["killed rebuilds"])
    show("  finished", counts["finished rebuilds"])


if __name__ == "__main__":
    describe_machine()
    with tempfile.TemporaryDirectory() as folder, workers.indexing_few_rows():
        kills(Path(folder), int(sys.argv[1]) if sys.argv[1:] else 200)
