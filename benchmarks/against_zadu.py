"""The six scores that ZADU shares with `audit`, on 10,000 MNIST rows. ZADU takes minutes."""

import time

import numpy as np
from zadu import zadu

import niceness
from benchmarks import common
from benchmarks.common import show

K = 10

if __name__ == "__main__":
    common.describe_machine()
    X, y = common.mnist(10_000)
    # ZADU breaks ties by row order; a trace of noise leaves it none to break.
    X += np.random.default_rng(0).uniform(0, 0.01, X.shape).astype(np.float32)
    Z = common.pca_50(X)
    result = niceness.audit(X, Z, labels=y, k=K)
    ours = common.medians(5, ours=lambda: niceness.audit(X, Z, labels=y, k=K))["ours"]

    specs = [{"id": name, "params": {"k": K}} for name in ("tnc", "lcmc", "nh")]
    specs += [{"id": name, "params": {}} for name in ("stress", "pr")]
    start = time.perf_counter()
    measured = zadu.ZADU(specs, X.astype(float)).measure(Z.astype(float), y)
    theirs = time.perf_counter() - start
    show(
        f"Audit {ours:.2f} s, ZADU {theirs:.0f} s", f"{theirs / ours:.0f}x faster", "at least 100x"
    )

    scores = {name: s.value for name, s in (result.scores | result.reduced.scores).items()}
    scores |= {"lcmc": scores["recall"] - K / (len(X) - 1), "pearson_r": scores["pearson"]}
    for name, value in (item for group in measured for item in group.items()):
        show(
            f"{name}: ours {scores[name]:.8f}, ZADU {value:.8f}", f"{abs(scores[name] - value):.1e}"
        )
