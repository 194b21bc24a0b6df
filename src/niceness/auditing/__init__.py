"""`audit`: quality measures for a dimensionality reduction.

The measures are the usual ones: k-NN recall, trustworthiness and continuity, stress, the Shepard
diagram and 1-NN label error, with the thesis' Lipschitzness curves. `run` validates the inputs and
turns each reduction into vectors. `measuring` has the engine total every pair once, `assembly`
turns those totals into an `Audit`, and `explaining` adds baselines and findings. In a large audit
the engine totals only the pairs of some random rows, the *anchors*, and graphs score the rest.

| Module | Job |
| --- | --- |
| `run` | `audit` and `compare` |
| `reductions`, `defaults` | A spec, transformer, plan or array as vectors; its metric and scale |
| `measuring`, `extras` | The engine's passes; the scores that are measured only on request |
| `graph_rows` | Every row's values from neighbour graphs, where all pairs are too many |
| `assembly`, `distance_scores`, `label_scores`, `notes` | From totals to an `Audit` |
| `within_groups`, `grouped_verdict` | With `groups`: the recall within each, and the verdict |
| `partly_labelled` | Audits in which some rows have no label |
| `result`, `fields`, `parts`, `verdict`, `saved` | The result, its verdict and its JSON |
| `profile`, `pair_sampler`, `profile_result` | `pair_profile`: the curves from random pairs |
| `scoring` | `trustworthiness` and `scorer`, for scikit-learn |
"""
