"""Reading Parquet and CSV, starting the command, and the size of a report."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

import niceness
from benchmarks import common
from benchmarks.common import medians, show
from niceness.data.vectors import check_vectors
from niceness.formats.source import Source


def read(path):
    return check_vectors(Source(str(path)).vectors(), "vectors")


def reading_memory(path):
    return common.peak_growth_gb(lambda: read(path), kinds=("RssAnon", "RssFile", "RssShmem"))


def parquet(folder):
    X = np.random.default_rng(0).standard_normal((100_000, 384), np.float32)
    tables = {
        "a list column": pa.table({"v": pa.FixedSizeListArray.from_arrays(X.ravel(), 384)}),
        "384 columns": pa.table(list(X.T), [f"x{c}" for c in range(384)]),
    }
    for layout, table in tables.items():
        pq.write_table(table, path := folder / "vectors.parquet")
        times = medians(5, ours=lambda p=path: read(p), arrow=lambda p=path: pq.read_table(p))
        what = f"Parquet with {layout}: {times['ours']:.2f} s, PyArrow {times['arrow']:.2f} s"
        show(what, f"{times['ours'] / times['arrow']:.2f}x", "at most 2x")
        growth = common.in_fresh_process(reading_memory, path) * 1e9 / X.nbytes
        show("  memory, mapped pages included", f"{growth:.2f}x the matrix", "at most 2.5x")
    stacking = medians(5, arrow=lambda: np.column_stack(pq.read_table(path).columns))["arrow"]
    show("  PyArrow, then NumPy's column_stack", f"{stacking:.2f} s")


def text(folder):
    X = np.random.default_rng(0).standard_normal((50_000, 384))
    np.savetxt(path := folder / "vectors.csv", X, "%.6f", ",")
    size, growth = path.stat().st_size, common.in_fresh_process(reading_memory, path)
    peers = {
        f"blocks of {mb} MB": partial(csv.read_csv, path, csv.ReadOptions(block_size=mb << 20))
        for mb in (1, 4, 16)
    }
    times = medians(5, ours=lambda: read(path), **peers)
    ours, best = times.pop("ours"), min(times, key=times.get)
    what = f"CSV of {size / 1e6:.0f} MB: {ours:.2f} s, PyArrow in {best} {times[best]:.2f} s"
    show(what, f"{ours / times[best]:.2f}x", "at most 2x")
    show("  memory, mapped pages included", f"{growth * 1e9 / size:.2f}x the file", "at most 2.5x")


def start_up(folder):
    X, y = common.mnist(2000)
    np.savez(path := folder / "rows.npz", X=X, y=y)
    commands = {
        "ours": ["-m", "niceness", "audit", str(path), "--labels", "y", "--reduce", "pca:50"],
        "imports": ["-c", "import sklearn.decomposition, numba"],
    }

    def runner(arguments):
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    runner(commands["ours"])()
    times = medians(5, **{name: runner(arguments) for name, arguments in commands.items()})
    what = f"Warm audit of 2,000 rows {times['ours']:.2f} s, the imports {times['imports']:.2f} s"
    show(what, f"{times['ours'] / times['imports']:.2f}x", "at most 3x")


def report(folder):
    X, y = common.mnist(60_000)
    niceness.audit(X, "pca:2", labels=y).to_html(path := folder / "report.html")
    show("Report with a map of 60,000 rows", f"{path.stat().st_size / 1e6:.2f} MB", "under 8 MB")


if __name__ == "__main__":
    common.describe_machine()
    with tempfile.TemporaryDirectory() as folder:
        for benchmark in (parquet, text, start_up, report):
            benchmark(Path(folder))
