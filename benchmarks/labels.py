"""The learning curve against resampling, and `label_conflict` against cleanlab."""

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.metrics import average_precision_score
from sklearn.model_selection import ShuffleSplit, cross_val_predict, learning_curve
from sklearn.neighbors import KNeighborsClassifier

import niceness
from benchmarks import common
from benchmarks.common import show

FLIPPED, SEEDS = 0.05, 5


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


def precisions(X, y, seed):
    generator, n_classes = np.random.default_rng(seed), y.max() + 1
    flipped = generator.permutation(len(y)) < FLIPPED * len(y)
    noisy = (y + flipped * generator.integers(1, n_classes, len(y))) % n_classes
    suspicions = {"ours": niceness.audit(X, labels=noisy).rows["label_conflict"]}
    for k in (10, 20, 50):
        chances = cross_val_predict(KNeighborsClassifier(k), X, noisy, method="predict_proba")
        for method in ("self_confidence", "normalized_margin"):
            suspicions[f"{method}, k={k}"] = -get_label_quality_scores(
                noisy, chances, method=method
            )
    return {name: average_precision_score(flipped, s) for name, s in suspicions.items()}


def noise(name):
    X, y, _, _ = common.labelled_set(name)
    runs = [precisions(X, y, seed) for seed in range(SEEDS)]
    means = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
    ours, best = means.pop("ours"), max(means, key=means.get)
    show(f"{name}: average precision of label_conflict", f"{ours:.3f}", "at least cleanlab's")
    show("  cleanlab with k=10", f"{means['self_confidence, k=10']:.3f}")
    show(f"  cleanlab at its best ({best})", f"{means[best]:.3f}")


if __name__ == "__main__":
    common.describe_machine()
    learning()
    for name in ("banking77", "mnist", "har", "isolet"):
        noise(name)
