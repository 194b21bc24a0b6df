"""`check`: data quality for labelled vectors, in the manner of cleanlab's `Datalab`.

One set of k-NN lists feeds every test: near duplicates, outliers, leaks from training into test
rows, Schilling's two-sample test for shift, and the k-NN error and label noise. The lists come from
a pass over all pairs or, for many rows, from an approximate graph. `run` validates the inputs,
`measuring` runs the tests and collects their values in a `Measured`, and `findings` and `verdict`
put those into words. `docs/check.md` states the rules. Unless a comment says otherwise, their
thresholds are heuristics that trade missed faults against false alarms, and `docs/benchmarks.md`
("Check") shows how they do.

| Module | Job |
| --- | --- |
| `run`, `arguments`, `embeddings` | `check`; its own arguments; the embeddings that it is given |
| `standardizing` | Whether to z-score the columns |
| `measuring`, `measured`, `neighbors` | The order of the tests; their values; the k-NN lists |
| `approximate/` | Lists from a graph, and bounds on its errors |
| `duplicates/`, `duplicate_scores`, `outliers`, `labels/` | The tests of rows and of labels |
| `cleaning/` | The rows to keep, and a person's decisions |
| `splits`, `shift` | The tests of a train/test split |
| `findings`, `verdict`, `ranking` | What to fix; the conclusion; the best of several embeddings |
| `result`, `fields`, `by_name`, `catalog`, `saved` | The results, their scores, and their JSON |
| `batches/` | With `batch`, in place of all those tests: did the batches mix? |
| `learning` | `learning_curve`: the expected 1-NN error by training size |
"""
