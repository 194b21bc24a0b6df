"""Choosing the rows to keep, so that no two are near duplicates and every other row has a kept one.

That is a maximal independent set in the graph of near duplicates. `preference` ranks the rows, and
`greedy` keeps each in turn unless it is near a kept one. Dropping rows changes the others'
thresholds, so `rounds` checks the kept rows again until it finds no pair, with the lists that
`remaining` derives from the first check's. For `niceness clean`, `reviewed` applies a person's
decisions and bounds the wrong labels that they leave, and `cleaned` then drops the duplicates.

A row's *keeper* is the kept row that it is dropped for, or -1 if it is kept itself.
"""
