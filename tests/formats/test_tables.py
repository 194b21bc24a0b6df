from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from niceness import InputError
from niceness.cli.reading import Inputs

X = np.array(
    [[0.5, -1.25, 3], [1200.5, 0.125, 4], [2.5, 7, 0], [-0.75, 1e-7, 9], [4, 5.5, 2], [1, 2.5, 1]]
)
y = ["cat", "dog", "cat", "hot, dog", "cat", "dog"]
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(label=y)
CLEAN = FRAME.to_csv(index=False)
LONG = "a,b,label\n" + "0.5,1.5,dog\n" * 300  # longer than the head that is inspected
BARE = FRAME.to_csv(index=False, header=False)


def in_cells(spell, **options):
    return pd.DataFrame({"v": map(spell, X), "label": y}).to_csv(index=False, **options)


FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "tabs and decimal commas": FRAME.to_csv(index=False, sep="\t", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "bom and windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title": "My vectors, 2024\n\n" + CLEAN,
    "padded title": "My vectors,,,\n,,,\n" + CLEAN,
    "separator line": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "empty rows": CLEAN.replace("dog\n", "dog\n\n,,,\n  \n"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("hot,  ", "hot, "),
    "one row with a trailing comma": CLEAN.replace("dog\n", "dog,\n", 1),
    "index": FRAME.to_csv(),
    "index from R": FRAME.to_csv(index_label=False),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "upper case": CLEAN.replace("a,b,c,label", "A, B ,C,LABEL "),
    "numbered columns": CLEAN.replace("a,b,c", "0,1,2"),
    "years": CLEAN.replace("a,b,c", "2021,2022,2023"),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"').replace("-", "\u2212", 1),
    "no header": BARE,
    "no header, decimal commas": FRAME.to_csv(index=False, header=False, sep=";", decimal=","),
    "lists": in_cells(lambda row: str(row.tolist())),
    "lists among semicolons": in_cells(lambda row: str(row.tolist()), sep=";"),
    "printed arrays": in_cells(lambda row: np.array2string(row, 20)),
}


def read(folder, text, label=None):
    (folder / "t.csv").write_bytes(text.encode())
    inputs = Inputs(str(folder / "t.csv"), [label])
    return inputs.vectors, label and inputs.column(label).to_pylist()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_one(tmp_path, form):
    vectors, labels = read(tmp_path, FORMS[form], "3" if "no header" in form else "label")
    assert_array_equal(vectors, X)
    assert labels == y


@given(
    st.integers(3, 9),
    st.integers(2, 5),
    st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|."]),
    st.booleans(),
    st.booleans(),
)
def test_whatever_pandas_writes_comes_back(tmp_path_factory, n_rows, width, marks, header, index):
    rows = np.random.default_rng(n_rows).normal(size=(n_rows, width))
    text = pd.DataFrame(rows).to_csv(
        sep=marks[0], decimal=marks[1], header=header, index=index and header
    )
    assert_array_equal(read(tmp_path_factory.getbasetemp(), text)[0], rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.125", "oops"), r"'oops' in row 1 \(line 3\), column 'b'"),
        (CLEAN.replace("0.125", ""), r"row 1 \(line 3\), column 'b'"),
        (CLEAN.replace("-1.25", "NA"), r"row 0 \(line 2\), column 'b'"),
        (CLEAN.replace("0.5,-1.25,3.0", "NA,NA,NA"), r"row 0 \(line 2\), column 'a'"),
        (BARE.replace("-1.25", "oops"), r"row 0 \(line 1\), column '1'"),
        (BARE.replace("-1.25,", ""), r"3 cells in row 0"),
        (CLEAN.replace("2.5,7.0", "2,5,7.0"), r"5 cells in row 2"),
        (FORMS["semicolons and decimal commas"].replace("0,125", "1.125"), "'1.125' in row 1"),
        (FORMS["lists"].replace("0.125", "..."), r"row 1 \(line 3\), column 'v'"),
        (CLEAN.replace('dog"', "dog"), "quotation mark"),
        ('a,b\n"1,234",5\n"2,345",6\n', "decimals or thousands"),
        ("a,b\n5%,1\n7%,2\n", "'5%' in row 0"),
        ("0,1,2\n5,3,1\n2,2,7\n", "header or a vector"),
        (
            CLEAN.replace("1200.5", "1,200.5"),
            "1,200.5 is one number, remove its thousands separator",
        ),
        (
            FORMS["semicolons and decimal commas"].replace("1200,5", "1,200.5"),
            "thousands separator",
        ),
        (LONG + '1.5,2.5,"cat\n' + "1.5,2.5,cat\n" * 9, "quotation mark"),
        (LONG + "\n1.5,NA,cat\n", r"'NA' in row 300 \(line 303\)"),
        (LONG + "1.5,,cat\n", r"'' in row 300 \(line 302\)"),
        (LONG + "1.5,2.5\n", r"2 cells in row 300 \(line 302\)"),
        ("a,b\n", "no rows"),
        ("\n", "empty"),
    ],
)
def test_what_is_bad_or_ambiguous_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("lines", [y, ["label", *y], ["animal", *y], ['"', "2", *y[2:]]])
def test_projector_metadata_with_or_without_a_header(tmp_path, lines):
    np.savetxt(tmp_path / "v.tsv", X, delimiter="\t")
    (tmp_path / "m.tsv").write_text("\n".join(lines))
    found = Inputs(str(tmp_path / "v.tsv"), []).column(str(tmp_path / "m.tsv"))
    assert np.asarray(found).tolist() == lines[-6:]


def test_the_command_says_what_it_read_and_what_looks_wrong(run):
    FRAME.assign(n=range(6), label=["=1+1", "Cat ", "cat", "b", "b", "b"]).to_csv(
        "t.csv", index=False
    )
    _, out, err = run("audit", "t.csv", "--labels", "label", "-k", "2", "--rows", "rows.csv")
    assert "3 columns: a, b, c" in err and "'n' looks like a row number" in err
    assert "'Cat ' and 'cat'" in " ".join(out.split())
    assert "'=1+1" in Path("rows.csv").read_text()
    assert "2 columns: a, c" in run("audit", "t.csv:a,c", "--reduce", "int8", "-k", "2")[2]


def test_odd_rows_beyond_the_head_are_read_too(tmp_path):
    text = LONG + '\n,,\n"1,234.5",2,"two\nlines"\n3,4,007'
    vectors, labels = read(tmp_path, text, "label")
    assert (vectors[300:].tolist(), labels[300:]) == ([[1234.5, 2], [3, 4]], ["two\nlines", "007"])


def test_a_row_of_totals_is_refused(run):
    np.savetxt("t.csv", np.vstack([X, X.sum(axis=0)]), delimiter=",", header="a,b,c", comments="")
    status, _, err = run("audit", "t.csv", "--reduce", "int8", "-k", "2")
    assert status == 2 and "total of the others" in err
