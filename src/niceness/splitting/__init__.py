"""Stratified splits that keep near duplicates, and the user's groups, on one side.

| Module | Job |
| --- | --- |
| `assignment` | Sharing out whole groups among parts, with each class in proportion |
| `run` | Finding those groups and classes; the result that the command prints |
| `kfold` | `LeakFreeKFold`, a scikit-learn splitter |
"""
