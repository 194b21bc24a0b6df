"""Judging any search, whatever stands behind it.

A *searcher* turns queries into rows. The *grader* holds its answer against the exact one, and each
*target* makes one bounded number per query of that. A *goal* tests their means. A *ladder* is a
sequence of searchers that a *pilot* fixed, tested from dear to cheap until the first failure.
"""
