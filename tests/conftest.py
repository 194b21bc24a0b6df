import os
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE

from niceness.base.threads import limit_blas_threads
from niceness.cli.main import main
from tests import postgres

pytest.register_assert_rewrite("tests.checks")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def one_blas_thread(request):
    """BLAS threads spin while they wait for a core that the other test process has.

    The library's own threads are not limited, nor are tests marked `blas_threads`.
    """
    is_exempt = request.node.get_closest_marker("blas_threads")
    with nullcontext() if is_exempt else limit_blas_threads(1):
        yield


@pytest.fixture(autouse=True)
def figures_without_layout(request, monkeypatch):
    """Fitting the margins takes most of a page's time, and only `tests/report` looks at them.

    Elsewhere each figure is still built and drawn, with Matplotlib's fixed margins.
    """
    if request.path.parent.name == "report":
        return
    savefig = Figure.savefig

    def without_layout(self, *arguments, **options):
        self.set_layout_engine(None)
        return savefig(self, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", without_layout)


@pytest.fixture(scope="session")
def tsne_maps():
    return {}


@pytest.fixture
def cached_tsne(monkeypatch, tsne_maps):
    """Makes scikit-learn's t-SNE fit each data set only once for the same parameters."""
    fit_transform = TSNE.fit_transform

    def cached(self, X, y=None):
        key = (repr(self.get_params()), X.shape, X.tobytes())
        if key not in tsne_maps:
            tsne_maps[key] = fit_transform(self, X)
        return tsne_maps[key].copy()

    monkeypatch.setattr(TSNE, "fit_transform", cached)


@pytest.fixture(scope="session")
def digits():
    X, y = load_digits(return_X_y=True)
    return X[:500], y[:500]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("NICENESS_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real data sets are absent; point NICENESS_DATA at their folder")
    return folder


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs the command in a scratch folder; returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def postgres_url():
    if postgres.programs() is None:
        reason = "PostgreSQL with pgvector is absent; with micromamba, `make test` installs it"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with postgres.server() as url:
        yield url


@pytest.fixture
def database(postgres_url):
    """A connection to an empty database."""
    import psycopg

    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        yield connection
