"""What the results of `audit` and `check` share: findings, and a table with a value for each row.

Such a table is a dict of equally long arrays. It leaves as a pandas DataFrame, as columns of an
AnnData's `obs`, or as part of a JSON entry, each time with the row names of the input.

| Module | Job |
| --- | --- |
| `finding` | `Finding`: one fault, and the rows that it concerns |
| `rows` | The table's protocol, its row names and its missing values |
| `frames` | Export to pandas and AnnData |
| `label_certificate` | Bounds on the accuracy of labels, from a checked random sample |
| `decisions`, `fingerprint` | What a person decided on a review page, and the data that it is for |
| `entries` | Writing and reading a result's JSON entry |
"""
