"""A real PostgreSQL with pgvector, for tests and benchmarks, in a scratch folder."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "s3cret-word"
OWN = Path(__file__).parents[1] / ".venv" / "postgres" / "bin"


def programs():
    """The folder that `make test` filled, or else the system's, if that has pgvector."""
    for folder in (OWN, *Path("/usr/lib/postgresql").glob("*/bin")):
        if (folder / "pg_config").exists():
            shared = subprocess.check_output([folder / "pg_config", "--sharedir"], text=True)
            if Path(shared.strip(), "extension", "vector.control").exists():
                return folder
    return None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def server(settings=""):
    """Yields its URL."""
    folder, port = programs(), free_port()
    user = "nobody" if os.geteuid() == 0 else None  # it will not run as root

    def run(program, *arguments):
        command = [folder / program, *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, user=user, cwd=scratch)

    with tempfile.TemporaryDirectory() as scratch:
        if user:
            # That user may have no way into the checkout, whose path a plain copy would still use.
            if folder == OWN:
                prefix = Path(scratch, "programs")
                create = ["micromamba", "create", "--quiet", "--yes", "--offline", "-p", prefix]
                subprocess.run([*create, "--clone", OWN.parent], check=True)
                folder = prefix / "bin"
            shutil.chown(scratch, user)
        Path(scratch, "password").write_text(PASSWORD)
        data, login = (
            f"{scratch}/data",
            ["-U", "tester", "-A", "scram-sha-256", f"--pwfile={scratch}/password"],
        )
        run("initdb", "-D", data, "--no-sync", "-E", "UTF8", "--no-locale", *login)
        options = f"-h 127.0.0.1 -p {port} -k {scratch} -c fsync=off {settings}"
        run("pg_ctl", "start", "-D", data, "-l", f"{scratch}/log", "-o", options)
        try:
            yield f"postgresql://tester:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-D", data, "-m", "immediate")


def fill(connection, table, rows, kind="vector"):
    """Row `i` gets the id `100 + i`, and `i % 10` as its shelf."""
    from pgvector.psycopg import register_vector

    connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    register_vector(connection)
    connection.execute(
        f"CREATE TABLE {table} (id bigint PRIMARY KEY, shelf int, v {kind}({rows.shape[1]}))"
    )
    is_bits = kind == "bit"
    with connection.cursor().copy(
        f"COPY {table} FROM STDIN {'(FORMAT BINARY)' * (kind == 'vector')}"
    ) as copy:
        if kind == "vector":
            copy.set_types(["int8", "int4", "vector"])
        for place, row in enumerate(rows):
            value = (
                "".join(map(str, row * 1))
                if is_bits
                else row
                if kind == "vector"
                else str(row.tolist())
            )
            copy.write_row((100 + place, place % 10, value))
    connection.execute(f"ANALYZE {table}")
