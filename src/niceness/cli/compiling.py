"""`niceness compile`, which fills the kernel cache by running the other commands on made-up rows.

Numba compiles a kernel once for each combination of its arguments' types, so the commands run
once for each number type that the kernels read.
"""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from typer import Context

from niceness.base.errors import InputError, printable
from niceness.cli import flags

# An index stores the tiny file exactly and compresses the small one. The large one is enough for an
# approximate neighbour graph, and for a collection's index.
N_ROWS = {"tiny": 8, "small": 2000, "large": 10_500}
N_QUERIES, N_COLUMNS, N_CLASSES = 400, 32, 8
DTYPES = ("uint8", "float64", "float32")
# In these commands, @ stands for the scratch folder.
FOR_EACH_DTYPE = (
    "audit {small} --labels @small-labels.npy --reduce pca:2 --reduce pca:8 --reduce int8",
    "audit {small} --reduce pca:8 --metric dot",
    "check {small} --labels @small-labels.npy --split @small-split.npy",
    "neighbors {large} --recall 0.9",
    "shrink {small} --queries {queries} --recall 0.8 --codecs native -o @plan.npz",
    "apply @plan.npz {small} -o @codes.npy",
    "index {tiny} -o @rows.index",
    "search @rows.index {queries} -k 1",
    "index {small} --queries {queries} --recall 0.8 --metric dot -o @rows.index",
    "index {small} --queries {queries} --recall 0.8 -o @rows.index",
    "search @rows.index {queries} --vectors {small}",
    "certify {small} --queries {queries} --index @rows.index",
    "upsert {large} {large}.db --queries {queries} --metric dot",
    "certify {large}.db --queries {queries}",
)
# Rows that float32 products cannot tell apart have kernels of their own.
FOR_EACH_FLOAT = ("audit {distant} --reduce pca:8", "index {distant} --recall 0.8 -o @rows.index")
ONCE = (
    "audit {small} --labels @small-labels.npy --reduce pca:2 --reduce binary "
    "--extra spearman,silhouette,steadiness",
    "audit {small} --reduce pca:8 -k 101",
    "audit {large} --labels @large-labels.npy --reduce pca:2 --reduce pca:8 --no-exact",
    "audit @sparse.npz --reduce pca:2",
    "check {small} --labels @small-labels.npy --batch @small-split.npy",
    "check {small} --twin-threshold 20",
    "check {large} --labels @large-labels.npy --split @large-split.npy --no-exact",
    "clean {small} --labels @small-labels.npy --split @small-split.npy -o @clean.npz",
    "split {small} --test 0.2 -o @split.npz",
    "label {large} --next 10 --html @label.html",
    "components {small}",
    "neighbors @noise.npy",
    "upsert {large} @cosine.db --metric cosine",
    "demo",
)


def compile_kernels(context: Context, jobs: flags.Jobs = None) -> None:
    """Compile the kernels of every command now, so that later runs start at once."""
    from numba.core.event import install_recorder

    from niceness.base.progress import progress_muted, report_progress
    from niceness.base.progress_bar import showing_progress

    flags.limit_threads(context, jobs)
    place = _cache_place()
    with TemporaryDirectory() as scratch, install_recorder("numba:compile") as recorder:
        lines = list(_command_lines(Path(scratch)))
        with showing_progress():
            for done, line in enumerate(lines):
                report_progress("Compiling", done / len(lines))
                with progress_muted():
                    _run_quietly(context, [w.replace("@", f"{scratch}/") for w in line.split()])
    started = (event.data["dispatcher"] for _, event in recorder.buffer if event.is_start)
    count = sum(kernel.py_func.__module__.startswith("niceness.") for kernel in started)
    done_text = f"Compiled {count:,} kernels. They are" if count else "Every kernel was already"
    print(printable(f"{done_text} cached {place}, for this kind of processor."))


def _cache_place() -> str:
    """Say where the kernels will be kept, or raise if they cannot be kept where they should."""
    from niceness.base.jit import IS_DISABLED
    from niceness.engine import heap

    if IS_DISABLED:
        raise InputError("NUMBA_DISABLE_JIT is set, so nothing would be compiled; unset it")
    found, wanted = heap.replace_worst.stats.cache_path, os.environ.get("NUMBA_CACHE_DIR")  # type: ignore[attr-defined]
    is_writable = found and os.access(found, os.W_OK)
    if not is_writable or (wanted and Path(found).parent != Path(wanted)):
        raise InputError(
            f"the kernels cannot be saved in {wanted or 'the installation or your cache folder'}; "
            "set NUMBA_CACHE_DIR to a folder that you can write to"
        )
    if Path(found).name == "__pycache__":
        return f"within {Path(found).parents[1]}"
    return f"in {Path(found).parent}"


def _command_lines(folder: Path) -> Iterator[str]:
    """Write the made-up files, and yield each command that is to run on them."""
    import numpy as np
    from scipy.sparse import csr_array, save_npz

    rng = np.random.default_rng(0)
    labels = rng.integers(N_CLASSES, size=N_ROWS["large"] + N_QUERIES)
    noise = rng.normal(size=(len(labels), N_COLUMNS))
    rows = rng.normal(size=(N_CLASSES, N_COLUMNS))[labels] + noise * np.geomspace(2, 0.1, N_COLUMNS)
    rows = (rows - rows.min()) * 255 / np.ptp(rows)  # so that bytes can hold them
    rows[20:40], rows[40:60] = rows[19], rows[60:80] + 1e-3  # duplicates and near duplicates
    arrays = {name: rows[:count] for name, count in N_ROWS.items()} | {"queries": rows[-N_QUERIES:]}
    arrays["distant"] = arrays["small"] + 1e6 * labels[: N_ROWS["small"], None]
    for name, count in N_ROWS.items():
        np.save(folder / f"{name}-labels.npy", labels[:count])
        np.save(folder / f"{name}-split.npy", np.where(np.arange(count) % 4, "train", "test"))
    np.save(folder / "noise.npy", noise.astype(np.float32))
    wide = rng.random((500, 5000), np.float32)
    save_npz(folder / "sparse.npz", csr_array(wide * (wide < 0.01)))
    for dtype in DTYPES:
        files = {name: f"@{name}-{dtype}.npy" for name in arrays}
        for name, array in arrays.items():
            np.save(folder / f"{name}-{dtype}.npy", array.astype(dtype))
        lines = FOR_EACH_DTYPE + (FOR_EACH_FLOAT if dtype.startswith("float") else ())
        yield from (line.format(**files) for line in lines)
    yield from (line.format(**files) for line in ONCE)


def _run_quietly(context: Context, words: list[str]) -> None:
    said = io.StringIO()
    with redirect_stdout(said), redirect_stderr(said), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        status = context.find_root().command.main(words, "niceness", standalone_mode=False)
    if status:
        raise InputError(f"niceness {words[0]} failed on made-up rows: {said.getvalue()}")
