"""Small data, and short ways to run the command on it."""

import json

import numpy as np

# Six rows in two classes. At k = 1 their `nn_error` is 0, and with the labels mixed it is 1.
P = np.array([(0.5, 0.25), (1.5, 0.75), (3.5, 0.25), (10.5, 0.75), (12.5, 0.25), (16.5, 0.75)])
Y = np.array(list("aaabbb"))
NAMES = np.array([f"s{row}" for row in range(6)])
MIXED = [0, 3, 1, 4, 2, 5]


def audited(run, *arguments):
    """The JSON of an audit at k = 1."""
    status, out, err = run("audit", *arguments, "-k", "1", "--json", "-")
    assert status == 0, err
    return json.loads(out)["audits"][0]


def nn_error(run, *arguments):
    return audited(run, *arguments)["original"]["scores"]["nn_error"]["value"]


def refusal(run, *arguments):
    status, _, err = run(*arguments)
    assert status == 2 and "Traceback" not in err
    return err.splitlines()[-1]


def clustered(n_rows, n_queries, width=24):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40, width))[rng.integers(40, size=n_rows + n_queries)]
    return np.split(np.float32(rows + rng.normal(size=rows.shape)), [n_rows])
