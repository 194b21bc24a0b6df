"""Ordinary rows that `keep` must not take for copies, and which of two parts it keeps."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import niceness


@pytest.mark.parametrize(("n_values", "step"), [(36, 5000), (80, 1000), (250, 86_400)])
def test_rows_that_share_a_large_rounded_value_are_no_duplicates(rng, n_values, step):
    table = np.column_stack(
        [rng.normal(100, 12, (1000, 4)), step * rng.integers(n_values, size=1000)]
    )
    copies = table[:20] + np.array([1e-4, 1e-4, 0, 0, 0])
    keep = niceness.check(np.vstack([table, copies])).rows["keep"]
    assert keep[:1000].sum() >= 990 and not keep[1000:].any()


def test_tight_classes_are_no_copies():
    X, y = make_blobs(600, n_features=20, centers=20, cluster_std=0.1, random_state=0)
    assert niceness.check(X, labels=y).rows["keep"].sum() >= 595


def test_test_rows_are_kept_even_as_the_largest_part(rng):
    X = rng.normal(size=(90, 8))
    split = ["dev"] * 30 + ["test"] * 90
    assert niceness.check(np.vstack([X[:30], X]), split=split).rows["keep"].tolist() == [
        part == "test" for part in split
    ]


@pytest.mark.parametrize("index", [pd.RangeIndex(1000, 1040), pd.RangeIndex(40, name="key")])
def test_clean_keeps_a_range_of_pandas_row_names(run, rng, index):
    X = rng.normal(size=(40, 8))
    X[5] = X[2]
    table = pd.DataFrame(X, index).add_prefix("x")
    table.to_parquet("data.parquet")
    assert run("clean", "data.parquet", "-o", "clean.parquet")[0] == 0
    pd.testing.assert_frame_equal(pd.read_parquet("clean.parquet"), table.drop(index[5]))
