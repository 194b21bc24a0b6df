"""Choosing an index's parameters from a training sample and the tuning queries.

Nothing is timed, so the same seed always gives the same index. `recall_model` predicts the recall
of any setting from the tuning queries' exact neighbours, and `costs` predicts its time. With those,
`lists` chooses the number of inverted lists and fits them. `residuals` then finds the principal
axes of the residuals, and `code_size` chooses the bytes of the code and of its head. `trainer`
draws the sample and runs these steps in order. `stopping` fits the rule that ends each search.

The constants here are heuristics, chosen on WordNet and revised on MNIST (`docs/benchmarks.md`).
They decide an index's size and speed. Its certificate does not rest on them.
"""
