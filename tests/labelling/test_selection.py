"""`rows_to_label`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits

import niceness
from tests import zoo
from tests.labelling.test_propagation import only


def test_chosen_rows_teach_more_than_random_ones(rng):
    X, y = load_digits(return_X_y=True)
    graph, labels = niceness.neighbor_graph(X, 10), np.full(len(y), None)
    for _ in range(3):
        rows = niceness.rows_to_label(X, labels, 30, graph=graph)
        labels[rows] = y[rows]
    chosen, random = (
        np.mean(niceness.propagate_labels(X, known, graph=graph).labels != y)
        for known in (labels, only(y, rng.permutation(len(y))[:90]))
    )
    assert chosen < 0.6 * random


def test_columns_in_other_units_are_standardised_in_every_round(rng):
    X, y = zoo.clusters(rng, 600, 8, 3, separation=2)
    X[:, 3] = 1000 * rng.normal(size=600)
    rows = niceness.rows_to_label(X, n=15)
    assert rows.tolist() == niceness.rows_to_label(X, n=15, standardize=True).tolist()
    spread = niceness.propagate_labels(X, only(y, rows))
    assert np.mean(spread.labels == y) > 0.95 and "were standardised" in spread.notes[0]
    components = niceness.reducer("pca:8").fit_transform(X)
    assert not niceness.propagate_labels(components, only(y, rows)).notes


@pytest.mark.parametrize("n_labelled", [0, 1, 200])
def test_a_rare_class_is_found_beyond_the_rows_that_the_models_see(rng, monkeypatch, n_labelled):
    monkeypatch.setattr("niceness.labelling.selection.MAX_MODELLED_ROWS", 150)
    X, y = zoo.clusters(rng, 4000, 40, 3, separation=0.3)
    X[:16], y[:16] = X[:16] + rng.normal(size=40) * 1.2, 3
    rows = niceness.rows_to_label(X, only(y, np.arange(16, 16 + n_labelled)), 30)
    assert 3 in y[rows]


@settings(max_examples=40)
@given(st.integers(2, 40), st.integers(1, 45), st.integers(1, 40), st.floats(0, 1))
def test_it_gives_distinct_unlabelled_rows_even_among_duplicates(n_rows, n, n_points, share):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_points, 3))[rng.integers(n_points, size=n_rows)]
    free = np.flatnonzero(rng.random(n_rows) >= share)
    labels = rng.integers(3, size=n_rows).astype(float)
    labels[free] = np.nan
    rows = niceness.rows_to_label(X, labels, n)
    assert len(set(rows)) == len(rows) == min(n, len(free)) and set(rows) <= set(free)
    assert rows.tolist() == niceness.rows_to_label(X, labels, n).tolist()
