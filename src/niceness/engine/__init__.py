"""Exact totals over all pairs of rows, with no n x n array.

A *space* orders pairs by a *key*: the squared distance in the space's own unit, or minus the dot
product. One float32 matrix product gives a *tile* of keys, each known to within a rounding bound.
*Reductions* fold a tile into small totals, and ask the space for the float64 key of any pair that
the bound leaves in doubt. Totals merge, so an *executor* may deal tiles out in any order.

`survey` strings these into the passes that an audit needs, and `unsettled` redoes from whole lines
the rows that those leave open. The engine knows no score by name.
"""
