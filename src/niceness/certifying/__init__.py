"""Judging any search, whatever stands behind it.

A `Searcher` turns queries into ids. The grader compares its answers with the exact ones, and each
target makes one bounded number per query of that. A `Goal` tests their means. To find the cheapest
setting that meets a goal, a few pilot queries fix a sequence of settings, and the other queries
test it from the costliest down to the first failure.
"""
