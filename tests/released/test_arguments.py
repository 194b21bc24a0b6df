"""Every function reads each of its own arguments: nonsense in any one is refused."""

import inspect

import numpy as np
import pytest
from sklearn.datasets import load_digits

import niceness

X, y = (part[:240] for part in load_digits(return_X_y=True))
Q = X[:120] + np.random.default_rng(0).normal(0, 3, (120, 64))
SEARCH = {"vectors": X, "queries": Q, "labels": y, "query_labels": y[:120], "recall": 0.5}
SEARCH |= {"qrels": np.arange(120), "ndcg_loss": 0.5}


def search(queries, k, effort=64):
    return np.square(queries[:, None, :effort] - X[:, :effort]).sum(axis=2).argsort()[:, :k]


CALLS = {
    "audit": {"original": X, "reduced": "pca:9", "labels": y},
    "compare": {"original": X, "reductions": ["pca:9"], "labels": y},
    "pair_profile": {"original": X, "reduced": X[:, :9], "labels": y, "pairs": 99},
    "check": {"vectors": X, "labels": y},
    "learning_curve": {"vectors": X, "labels": y},
    "choose_components": {"vectors": X, "labels": y},
    "rows_to_label": {"vectors": X},
    "propagate_labels": {"vectors": X, "labels": y},
    "neighbor_graph": {"vectors": X},
    "trustworthiness": {"X": X, "X_embedded": X[:, 20:29]},
    "shrink": SEARCH | {"codecs": "float16"},
    "build_index": SEARCH,
    "certify": SEARCH | {"search": search},
    "tune": SEARCH | {"search": search, "efforts": [64]},
}


def arguments_of(name):
    parameters = inspect.signature(getattr(niceness, name)).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind != parameter.VAR_KEYWORD]


@pytest.mark.parametrize("name", CALLS)
def test_the_call_is_valid_without_the_nonsense(name):
    assert getattr(niceness, name)(**CALLS[name]) is not None


# Any object can be a label, and so can stand for none.
@pytest.mark.parametrize(
    ("name", "argument"), [(n, a) for n in CALLS for a in arguments_of(n) if a != "unlabelled"]
)
def test_nonsense_is_refused(name, argument):
    with pytest.raises(niceness.InputError):
        getattr(niceness, name)(**CALLS[name] | {argument: object()})


def test_rows_to_label_reads_unlabelled_and_needs_no_label():
    assert set(y[niceness.rows_to_label(X, y, 5, unlabelled=3)]) == {3}
    assert len(niceness.rows_to_label(X, y, 5, unlabelled=range(10))) == 5


@pytest.mark.parametrize(
    "name", [n for n in CALLS if "unlabelled" in arguments_of(n) and n != "rows_to_label"]
)
def test_unlabelled_is_read(name):
    with pytest.raises(niceness.InputError, match="label"):
        getattr(niceness, name)(**CALLS[name], unlabelled=range(10))


def test_the_four_ways_to_certify_share_their_arguments():
    shared = {"recall", "accuracy_loss", "ndcg_loss", "margin", "use_rep", "k", "metric", "queries"}
    shared |= {"labels", "query_labels", "qrels", "ids", "query_ids", "unlabelled", "align"}
    for name in ("shrink", "build_index", "certify", "tune"):
        assert shared <= set(arguments_of(name)), name
