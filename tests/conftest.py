import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from sklearn.datasets import load_digits

from niceness.cli.main import main
from tests import postgres

pytest.register_assert_rewrite("tests.checks")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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
