"""An IVF index with trellis-coded residuals and a FastScan search, certified to meet a target.

k-means assigns each row to an inverted list (IVF). The row's residual, which is the row minus its
list's centroid, is rotated to principal axes and compressed by trellis-coded quantisation (TCQ).
Every bit of the code adds or subtracts a fixed weight, so the code's inner product with a query
is a sum over its bits. The most informative bits are the code's *head*, and the others its *tail*.

A search probes the nearest lists until a stopping rule ends it. It scores the heads 16 rows at a
time, with 4-bit look-up tables held in SIMD registers, as Faiss' FastScan does. It reads the tail
only of a row whose head score, less a pruning margin, could still enter the top k. Rows that a code
would represent badly are stored exactly, and every search scans all of them, as a flat index would.

Three more terms recur. A *key* ranks rows, lowest first: it is a squared distance or a negated
inner product, up to a positive factor and a shift. A *serial* is a row's internal number, in order
of arrival, as opposed to the user's id. The *tuning queries* are the share of the queries that
choose every parameter, so that the other queries can certify the result.

From the top down:

- `build` is `build_index`, and `index` the public `Index` that it returns.
- `fitting` trains, encodes and certifies an index, `changes` adds and removes rows, and
  `recertify` certifies, tunes or rebuilds an index that exists.
- `searching` connects users' filters and full vectors, and `certifying`, to the stored rows.
- `storage` holds the rows, their ids and the index's metadata, and saves them.
- `training` chooses the number of lists, the size of the code and the stopping rule.
- `fastscan` is the search kernel and the memory layout that it reads.
- `quantization` turns a vector into a list number and a code.
"""
