"""The learning curve against resampling."""

import numpy as np
from sklearn.model_selection import ShuffleSplit, learning_curve
from sklearn.neighbors import KNeighborsClassifier

import niceness
from benchmarks import common
from benchmarks.common import show


def learning():
    X, y = common.mnist(10_000)
    sizes, found = np.geomspace(100, 8000, 10).astype(int), {}

    def resample():
        splits = ShuffleSplit(20, test_size=0.2, random_state=0)
        _, _, scores = learning_curve(KNeighborsClassifier(1), X, y, train_sizes=sizes, cv=splits)
        found["errors"] = 1 - scores

    curve = niceness.learning_curve(X, y, sizes)
    ours = common.medians(3, ours=lambda: niceness.learning_curve(X, y, sizes))["ours"]
    theirs = common.seconds(resample)
    what = f"Learning curve {ours:.2f} s, scikit-learn's {theirs:.1f} s"
    show(what, f"{theirs / ours:.1f}x faster", "at least 10x")
    gaps = np.abs(found["errors"].mean(axis=1) - curve.error)
    noise = found["errors"].std(axis=1, ddof=1) / 20**0.5
    show("Largest gap to resampling", f"{gaps.max():.4f}, {(gaps / noise).max():.1f} s.e.")


if __name__ == "__main__":
    common.describe_machine()
    learning()
