"""The serving tutorial runs as printed, but for its port, with the real model and two workers."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download, try_to_load_from_cache

from tests.examples import ROOT, examples

PAGE = ROOT / "docs" / "serving.md"
# The system chooses the worker for each request, and may give one of them a whole round.
MAX_ROUNDS = 30


@pytest.fixture
def model(monkeypatch):
    """Downloads the tutorial's model if it is not cached, so that the rest needs no network."""
    name = re.search(r'MODEL = "(.*)"', PAGE.read_text())[1]
    for file in re.findall(r'hf_hub_download\(MODEL, "(.*?)"', PAGE.read_text()):
        try:
            if not isinstance(try_to_load_from_cache(name, file), str):
                hf_hub_download(name, file)
        except Exception as error:  # the hub's client has many, by version and by cause
            pytest.skip(f"the model {name} cannot be downloaded: {type(error).__name__}")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def output_of(command):
    done = subprocess.run(["bash", "-ec", command], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def serving(command):
    """Start the server, and wait for both of its workers."""
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command.split(), **streams) as server:
        try:
            log = ""
            while log.count("Application startup complete") < 2:
                log += (line := server.stderr.readline())
                assert line and "Traceback" not in line, log
            yield
        finally:
            server.send_signal(signal.SIGINT)
            server.communicate()


def answers_of_both_workers(command):
    answers = {}
    for _ in range(MAX_ROUNDS):
        for line in output_of(command).splitlines():
            answer = json.loads(line.split(maxsplit=1)[1])
            answers.setdefault(answer["worker"], set()).update(answer["hits"])
        if len(answers) == 2:
            return answers
    pytest.fail(f"two workers should have answered, but the answers are {answers}")


@pytest.mark.usefixtures("model")
def test_a_write_through_one_worker_is_seen_by_both(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for prefix in ("LANGSMITH", "LANGCHAIN"):
        monkeypatch.setenv(f"{prefix}_TRACING_V2", "false")
    port, commands = free_port(), []
    for language, code in examples(PAGE):
        if language == "python":
            Path(code.split()[1]).write_text(code)  # its first line is a comment with its name
        else:
            commands.append(code.replace("8000", port))
    load, serve, search, put, search_often, retrieve = commands

    assert "Imputer" in output_of(load)
    with serving(serve):
        assert "DBSCAN" in "".join(json.loads(output_of(search))["hits"])
        assert "k must be" in json.loads(output_of(search.replace("k=2", "k=0")))["error"]
        before = answers_of_both_workers(search_often)
        writer = json.loads(output_of(put))["worker"]
        after = answers_of_both_workers(search_often)
    assert writer in before and not any("Teapot" in found for found in before.values())
    assert after == {worker: {"Teapot"} for worker in before}
    assert f"```text\n{output_of(retrieve)}```" in PAGE.read_text()
