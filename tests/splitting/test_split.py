"""`LeakFreeKFold` and `niceness split`."""

import shlex

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import niceness
from niceness.splitting.assignment import assign_parts


@pytest.fixture(scope="module")
def copied():
    """Rows with random labels, each with two noisy copies, and the original of each."""
    rng, sources = np.random.default_rng(0), np.tile(np.arange(200), 3)
    X = rng.normal(size=(200, 30))[sources] + 0.02 * rng.normal(size=(600, 30))
    return X, rng.choice(["a", "b", "c"], 200, p=[0.6, 0.3, 0.1])[sources], sources


def folds_of(splitter, *arguments):
    folds = np.full(len(arguments[0]), -1)
    for fold, (train, test) in enumerate(splitter.split(*arguments)):
        assert (folds[test] == -1).all() and sorted([*train, *test]) == list(range(len(folds)))
        folds[test] = fold
    return folds


def is_whole(groups, parts):
    return len(set(zip(groups, parts, strict=True))) == len(set(groups))


@given(
    st.lists(st.integers(0, 5), min_size=1, max_size=200),
    st.lists(st.integers(1, 9), min_size=2, max_size=6),
    st.integers(1, 200),
)
def test_groups_stay_whole_and_lone_rows_are_within_one_of_their_share(strata, weights, n_groups):
    strata, shares = np.unique(strata, return_inverse=True)[1], np.divide(weights, sum(weights))
    groups = np.unique(np.arange(len(strata)) ** 2 % n_groups, return_inverse=True)[1]
    assert is_whole(groups, assign_parts(groups, strata, shares, 0))
    counts = np.zeros((len(shares), strata.max() + 1))
    np.add.at(counts, (assign_parts(np.arange(len(strata)), strata, shares, 0), strata), 1)
    assert (np.abs(counts - shares[:, None] * np.bincount(strata)) < 1).all()


@pytest.mark.parametrize("size", [1, 2])
def test_many_small_classes_fill_the_parts_in_proportion(size):
    codes = np.arange(1000) // size
    for groups in (codes, np.arange(1000)):
        assert abs(assign_parts(groups, codes, np.array([0.8, 0.2]), 0).mean() - 0.2) < 0.005


@pytest.mark.parametrize("per_class", [1, 2, 3, 40])
@pytest.mark.parametrize("shares", [[0.8, 0.2], [0.2] * 5])
def test_groups_of_one_class_each_are_shared_out_evenly(rng, per_class, shares):
    groups = np.repeat(np.arange(240), rng.integers(2, 20, size=240))
    parts, strata = (
        assign_parts(groups, groups // per_class, np.array(shares), 0),
        groups // per_class,
    )
    np.testing.assert_allclose(np.bincount(parts) / len(parts), shares, atol=0.04)
    if per_class == 40:
        np.testing.assert_allclose(pd.crosstab(strata, parts, normalize=0), [shares] * 6, atol=0.03)


def test_a_grid_search_no_longer_scores_the_copies(copied):
    X, y, sources = copied
    model = KNeighborsClassifier(1)
    assert (
        cross_val_score(model, X, y, cv=StratifiedKFold(5, shuffle=True, random_state=0)).mean()
        > 0.9
    )
    search = GridSearchCV(model, {"p": [1, 2]}, cv=niceness.LeakFreeKFold(5, metric="cosine"))
    assert search.fit(X, y).best_score_ < 0.6
    folds = folds_of(niceness.LeakFreeKFold(), X, y)
    assert is_whole(sources, folds)
    assert np.ptp(pd.crosstab(folds, y).to_numpy(), axis=0).max() <= 3
    assert (folds != folds_of(niceness.LeakFreeKFold(random_state=1), X, y)).any()


def test_groups_are_kept_with_the_duplicates_that_join_them(copied):
    X, y, sources = copied
    groups = np.append(np.arange(200) // 4, 50 + np.arange(400))
    folds = folds_of(niceness.LeakFreeKFold(4), X, y, groups)
    assert is_whole(groups, folds) and is_whole(sources, folds)
    with sklearn.config_context(enable_metadata_routing=True):
        cv = niceness.LeakFreeKFold(2)
        with pytest.raises(niceness.InputError, match=r"a part would be empty.*count as one"):
            cross_val_score(
                KNeighborsClassifier(), X, y, cv=cv, params={"groups": np.arange(600) // 200}
            )


def test_no_pair_within_a_given_threshold_is_separated(rng):
    X = rng.uniform(size=(400, 2))
    folds = folds_of(niceness.LeakFreeKFold(3, twin_threshold=0.03), X)
    assert cdist(X, X)[folds[:, None] != folds].min() > 0.03
    with pytest.warns(UserWarning, match="sizes are far from those asked for"):
        folds_of(niceness.LeakFreeKFold(3), np.vstack([X[:100], np.ones((300, 2))]))


def test_a_quantity_is_stratified_by_its_deciles(rng):
    X = rng.normal(size=(300, 8))
    folds, deciles = (
        folds_of(niceness.LeakFreeKFold(3), X, X[:, 0]),
        X[:, 0].argsort().argsort() // 30,
    )
    assert (pd.crosstab(folds, deciles) == 10).all(axis=None)
    assert set(folds_of(niceness.LeakFreeKFold(3), X, X[:, :2])) == {0, 1, 2}


@pytest.mark.parametrize(
    ("flags", "column", "sizes"),
    [("--test 0.25", "split", [150, 450]), ("--folds 4", "fold", [150] * 4)],
)
def test_the_command_adds_a_column_and_its_next_step_runs(run, copied, flags, column, sizes):
    X, y, sources = copied
    table = pd.DataFrame(X).add_prefix("x").assign(label=y)
    table.to_csv("data.csv", index=False)
    status, out, _ = run("split", "data.csv", "--labels", "label", *flags.split(), "-o", "out.csv")
    written = pd.read_csv("out.csv")
    pd.testing.assert_frame_equal(written.drop(columns=column), table)
    assert status == 0 and is_whole(sources, written[column]) and "form 200 sets" in out
    assert np.abs(np.sort(written[column].value_counts()) - sizes).max() <= 3
    assert run(*shlex.split(out.splitlines()[-1])[1:], "--require", "leaked<=0")[0] == 0
    again = ("split", "out.csv", "--labels", "label", "--leave-out", column, *flags.split())
    assert "name the new one with --column" in run(*again, "-o", "again.csv")[2]


@pytest.mark.parametrize(
    "flags", ["", "--test 0.2 --folds 2", "--test 20", "--folds 1", "--folds 99", "--test 0.001"]
)
def test_bad_flags_write_nothing(run, tmp_path, rng, flags):
    np.save("data.npy", rng.normal(size=(30, 5)))
    assert run("split", "data.npy", *flags.split(), "-o", "out.npz")[0] == 2
    assert [path.name for path in tmp_path.iterdir()] == ["data.npy"]
