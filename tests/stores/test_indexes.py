import json
from functools import partial
from pathlib import Path

import faiss
import hnswlib
import numpy as np
import pytest
import usearch.index

import niceness
from tests import reference
from tests.samples import clustered, refusal

X, Q = clustered(3000, 500)
IDS = np.arange(3000) * 3 + 5


def faiss_index(factory, metric=faiss.METRIC_L2):
    index = faiss.index_factory(24, factory, metric)
    index.train(X)
    index.add_with_ids(X, IDS) if "IDMap" in factory else index.add(X)
    return index


def hnswlib_index(space):
    index = hnswlib.Index(space, 24)
    index.init_index(3000, M=4, ef_construction=40)
    index.add_items(X, IDS, num_threads=1)
    return index


def usearch_index():
    index = usearch.index.Index(ndim=24, metric="cos", dtype="f32", connectivity=4)
    index.add(IDS, X, threads=1)
    return index


def by_faiss(knob):
    def search(index, effort):
        faiss.ParameterSpace().set_index_parameter(index, knob, effort)
        return index.search(Q, 10)[1]

    return search


def by_usearch(index, effort):
    index.expansion_search = effort
    return index.search(Q, 10).keys


def by_hnswlib(index, effort):
    index.set_ef(effort)
    return index.knn_query(Q, 10)[0]


CASES = {
    "ivf": (partial(faiss_index, "IVF64,Flat"), "euclidean", None, by_faiss("nprobe")),
    "wrapped ivf": (
        partial(faiss_index, "IDMap,L2norm,IVF64,SQ8", 0),
        "cosine",
        IDS,
        by_faiss("nprobe"),
    ),
    "wrapped hnsw": (
        partial(faiss_index, "IDMap,RR,HNSW4"),
        "euclidean",
        IDS,
        by_faiss("efSearch"),
    ),
    "refined": (partial(faiss_index, "IVF64,SQ8,RFlat", 0), "dot", None, by_faiss("nprobe")),
    "hnswlib": (partial(hnswlib_index, "cosine"), "cosine", IDS, by_hnswlib),
    "usearch": (usearch_index, "cosine", IDS, by_usearch),
}


@pytest.mark.parametrize("name", CASES)
def test_the_tuned_effort_holds_when_the_user_sets_it(name):
    build, metric, ids, search = CASES[name]
    index = build()
    before = niceness.certify(index, X, Q, ids=ids)
    tuning = niceness.tune(index, X, Q, ids=ids, recall=0.9)
    assert niceness.certify(index, X, Q, ids=ids) == before
    found = search(index, tuning.effort).astype(int)
    recall = reference.search_recall(
        X, Q, metric, found if ids is None else (found - 5) // 3
    ).mean()
    assert 0.9 < recall < 0.96 and tuning.certificate.metric == metric
    assert niceness.certify(index, X, Q, ids=ids)["recall"].value == pytest.approx(recall)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.filterwarnings("ignore")
def test_a_filter_goes_into_the_index_where_it_can(name):
    build, _, ids, _ = CASES[name]
    found = niceness.certify(
        build(), X, Q[:50], ids=ids, allowed=np.arange(3000) % 20 == 0, effort=600
    )
    can_filter = name not in ("refined", "usearch")
    assert (found["recall"] > 0.9) == can_filter
    assert any("cannot filter" in note for note in found.notes) != can_filter


def test_an_index_of_other_rows_is_pointed_out():
    index = hnswlib_index("l2")
    for name in IDS[5:]:
        index.mark_deleted(name)
    with pytest.warns(UserWarning, match="fewer rows"):
        assert niceness.certify(index, X, Q[:20], ids=IDS)["recall"] < 0.1
    with pytest.warns(UserWarning, match="holds 3,000 rows"):
        niceness.certify(faiss_index("Flat"), X[:2990], Q)
    with pytest.warns(UserWarning, match="near zero"):
        niceness.certify(faiss_index("Flat"), X[::-1], Q)
    with pytest.raises(niceness.InputError, match="no index or effort"):
        niceness.tune(faiss_index("Flat"), X, Q, recall=0.9)


@pytest.mark.parametrize("name", ["wrapped ivf", "hnswlib", "usearch"])
def test_the_commands_read_each_librarys_file(run, name):
    index = CASES[name][0]()
    save = getattr(index, "save_index", getattr(index, "save", partial(faiss.write_index, index)))
    save("index")
    np.savez("d.npz", X=X, Q=Q, key=IDS, narrow=X[:, :9])
    flags = ["--queries", "Q", "--index", "index", "--id", "key", "--metric", "cosine"]
    status, out, _ = run("tune", "d.npz:X", *flags, "--recall", "0.9", "--json", "-")
    assert (status, json.loads(out)["effort"]) == (
        0,
        niceness.tune(index, X, Q, ids=IDS, recall=0.9).effort,
    )
    assert run("tune", "d.npz:X", *flags, "--recall", "0.99", "--efforts", "1,2")[0] == 1
    assert "columns" in refusal(run, "certify", "d.npz:narrow", *flags)
    Path("index").write_bytes(Path("index").read_bytes()[:60])
    assert "index" in refusal(run, "certify", "d.npz:X", *flags)
