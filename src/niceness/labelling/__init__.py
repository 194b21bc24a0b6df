"""Labelling many rows from a few: active learning, and semi-supervised prediction of the rest.

Where close rows share labels, as Probabilistic Lipschitzness says, few labels are needed. Four
models predict each row's class, two of them over the neighbour graph. Their log-probabilities are
added with weights that are fitted to out-of-fold predictions of the labelled rows, so the labels in
hand decide how far the graph is trusted, and the sum is a calibrated probability.

| Module | Job |
| --- | --- |
| `run`, `result` | `rows_to_label` and `propagate_labels`; the second's result |
| `geometry` | The rows as coordinates and as a graph, and label spreading over that |
| `units` | Whether to z-score the columns |
| `models`, `pooling` | The four models; their weights, and each row's confidence |
| `selection` | Which rows a person should label next |

The constants are heuristics, chosen on MNIST, HAR, Isolet, Banking77 and WordNet.
"""
