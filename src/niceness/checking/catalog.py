"""What each of a check's scores means."""

CHECK_SCORES = {
    "nn_error": "share of rows whose nearest row has another label",
    "nn_error_ungrouped": "the same when rows of one group count as each other's neighbours",
    "knn_error": "share of rows that a vote of their k nearest mislabels",
    "neighborhood_hit": "share of the k nearest with the row's label",
    "label_issues": "share of the labelled rows that are thought to be wrong; a model's estimate",
    "test_accuracy": "share of the other rows whose nearest training row has their label",
    "test_accuracy_unleaked": "the same without the leaked rows",
    "leaked": "share of the other rows with a twin or near twin among the training rows",
    "shift": "how far the other rows keep to themselves: 0 if mixed with training rows, 1 if apart",
    "shift_p_value": "the chance of so much shift in a random split",
    "twins": "share of rows with an identical row",
    "near_twins": "share of rows with a twin or near twin",
    "conflicting_twins": "share of rows in such a group whose labels disagree",
    "outliers": "share of rows that lie far from all others",
}

_OF_BOTH = ("test_accuracy", "test_accuracy_unleaked")
NEEDS = {
    "labels": (
        "nn_error",
        "nn_error_ungrouped",
        "knn_error",
        "neighborhood_hit",
        "label_issues",
        "conflicting_twins",
        *_OF_BOTH,
    ),
    "split": ("leaked", "shift", "shift_p_value", *_OF_BOTH),
    "groups": ("nn_error_ungrouped",),
}
