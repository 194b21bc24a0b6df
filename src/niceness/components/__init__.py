"""Choosing the number of principal components by cross-validating nearest neighbours.

Each candidate `n` gives some test rows their `k` nearest neighbours in the first `n` components.
With labels, a row's error is the share of its neighbours that have another label. Without them, the
components come from four fifths of the columns, and the error is that of the neighbours' mean as a
prediction of the other fifth. Noise that is independent between columns cannot be predicted, so
components of noise only make the neighbours worse.

| Modules | Job |
| --- | --- |
| `run`, `result` | `choose_components` and `ComponentChoice` |
| `sample` | The distinct rows and varying columns that are used, shuffled and scaled |
| `scores` | The principal component scores of all columns, or of all but the held-out ones |
| `neighbors` | Exact neighbours in the first `n` components, for every candidate in one pass |
| `errors` | Each test row's error at each candidate |
| `selection` | Paired comparisons of the candidates |
"""
