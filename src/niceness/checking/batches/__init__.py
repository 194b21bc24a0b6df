"""`check(batch=)`: did an integration mix the batches, and keep the labels apart?

The verdict rests on one table, which counts for each class the classes of its rows' nearest
neighbours. With the batches of one label as the classes, it gives that label's mixing. With the
labels as the classes, it gives their conservation. The scores of scIB (Luecken et al. 2022) come
from the same neighbour lists. `docs/batches.md` has the definitions and the rules.

| Module | Job |
| --- | --- |
| `run`, `measuring` | The inputs and the result; the order of the measurements |
| `neighbors`, `graph_error` | Lists over all rows and within a label; bounds on a graph's errors |
| `counts` | The table of neighbours by class, and its jackknife |
| `mixing`, `kbet`, `within_labels` | The two measures of one label's batches, and their means |
| `conservation` | How far the labels are apart, which are merged, and graph connectivity |
| `lisi`, `centroids` | iLISI and cLISI; BRAS and the shares of variance |
| `findings`, `verdict`, `ranking` | The faults; the conclusion; the order of several embeddings |
| `degrading`, `copies` | When noise or a collapse lowers a rank; the regression that shows it |
| `result`, `fields` | The result, and its stored fields and scores |
"""
