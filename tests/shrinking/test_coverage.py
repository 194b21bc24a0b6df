"""Whole runs of `shrink`, held against the truth over the population that queries come from."""

import pickle

import numpy as np
import pytest

import niceness
from niceness.codecs import families
from niceness.codecs.training import TrainingSet
from niceness.shrinking import selection
from tests import reference

K, LEVEL, RUNS = 3, 0.8, 120


@pytest.fixture(autouse=True)
def codecs_fitted_once(monkeypatch):
    """A test's runs differ only in their queries, which no codec sees, so they share the fits."""
    known = {}

    def training_set(database, *settings):
        key = pickle.dumps((database[:], settings))
        if key not in known:
            known[key] = TrainingSet(database, *settings)
        return known[key]

    monkeypatch.setattr(selection, "TrainingSet", training_set)
    monkeypatch.setattr(families, "CACHE_SIZE", 100)


@pytest.mark.parametrize(
    ("n_rows", "n_queries", "target"),
    [
        pytest.param(100, 150, {"recall": 0.8}, id="recall"),
        pytest.param(100, 150, {"recall": 0.9, "rescore": 5}, id="rescored"),
        pytest.param(100, 300, {"accuracy_loss": 0.05}, id="accuracy"),
        pytest.param(100, 300, {"ndcg_loss": 0.05}, id="ndcg"),
        pytest.param(1000, 150, {"recall": 0.7}, id="pilot on part"),
        pytest.param(3000, 75, {"recall": 0.7}, id="screened"),
    ],
)
def test_the_certificate_holds_although_the_codec_was_chosen(
    monkeypatch, rng, n_rows, n_queries, target
):
    monkeypatch.setattr(selection, "TUNING_ROWS", 100)
    rows = rng.normal(size=(n_rows + 3000, 16)) * 0.9 ** np.arange(16)
    X, population = np.split(rows, [n_rows])
    y, truth = np.split((rows[:, :6].sum(axis=1) > 0).astype(int), [n_rows])
    nearest = reference.query_distances(X, population, "euclidean").argsort()[:, :K]
    slacks = {}

    def slack_of(plan):
        found = plan.search(plan.encode(X), population, vectors=X)
        if "recall" in target:
            recall = reference.search_recall(X, population, "euclidean", found).mean()
            return recall - plan.certificate["recall"].low
        if "ndcg_loss" in target:
            lines = zip(nearest, found, strict=True)
            losses = [1 - reference.ndcg(line, {best[0]: 1}) for best, line in lines]
            return plan.certificate["ndcg_loss"].high - np.mean(losses)
        loss = np.mean(
            reference.vote_wins(y[nearest], truth) - reference.vote_wins(y[found], truth)
        )
        return plan.certificate["accuracy_loss"].high - loss

    failures = 0
    for _ in range(RUNS):
        drawn = rng.integers(len(population), size=n_queries)
        labelled = {"labels": y, "query_labels": truth[drawn], "qrels": nearest[drawn, 0]}
        plan = niceness.shrink(
            X,
            k=K,
            queries=population[drawn],
            codecs="native",
            confidence_level=LEVEL,
            **labelled,
            **target,
        )
        assert (plan.frontier[0].database_rows < n_rows) == (n_rows >= 1000)
        screens = [c for c in plan.frontier if c.n_queries == plan.certificate.n_queries]
        assert (screens[0].stage == "pilot") == (n_rows == 3000)
        if plan.spec not in slacks:
            slacks[plan.spec] = slack_of(plan)
        failures += slacks[plan.spec] < 0
    assert failures <= (1 - LEVEL) * RUNS
    assert min(slacks.values()) < 0.06, "the codecs chosen must come close to the limit"
