"""The table and the plain sentences for an index."""

from niceness.base.wording import counted, number
from niceness.indexing.index import Index
from niceness.report.certificate_summary import LADDER_TERMS, claims, terms_of
from niceness.report.plan_summary import megabytes
from niceness.report.summary import Summary, Table

INDEX_TERMS = {
    "effort": "Rows are dealt into lists, and a search scans this many lists' worth.",
}


def index_summary(index: Index) -> Summary:
    certificate, size, full = index.certificate, index.bytes_per_vector, 4 * index.dimensions
    tested = [m for m in index.frontier if m.stage != "pilot"]
    chosen = next(measured for measured in reversed(tested) if measured.passed)
    is_current = (
        chosen.effort == index._standing.certified_effort and certificate["recall"].high == 1
    )
    lines = [
        [
            "not certified"
            if not m.passed
            else "dearer"
            if m is not chosen
            else "certified"
            if is_current
            else "as built",
            *(str(m.effort), number(m.scores["recall"]), f"{1 / m.seconds_per_query:,.0f}"),
        ]
        for m in tested
        if m in (*tested[:2], chosen, tested[-1])
    ]
    state = "" if index.is_certified else ", changed since it was certified"
    sizes = (
        f"Its file takes {megabytes(round(size * len(index)))}, with ids and all that it learned, "
        f"against {megabytes(full * len(index))} for the vectors in float32."
    )
    rows = counted(len(index), "row")
    certain, measured = claims(certificate)
    return Summary(
        f"An index of {rows} at {size:,.0f} bytes each ({index.metric}){state}",
        Table(["", "effort", "recall", "queries a second"], lines),
        [certain if index.is_certified else f"Before the change: {certain}", measured, sizes],
        list(certificate.notes),
        "Call index.search(queries), or run niceness search INDEX QUERIES. After adding or "
        "removing many rows, renew the certificate with index.tune."
        if index.is_certified
        else "Renew the certificate with index.certify(vectors, queries), or with index.tune.",
        terms_of(certificate) | INDEX_TERMS | LADDER_TERMS,
    )
