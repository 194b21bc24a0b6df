"""The exact rank of given neighbours among all rows, as trustworthiness and continuity need.

- `counting`: a rank is a count of smaller keys, so a pass can add it up tile by tile, unsorted.
- `dense_kernels`: the kernels that it uses when many keys of a tile are that small.
- `long_lists`: hundreds of ranks per query come from its full row and a look-up table.
- `sorting`: when nearly all ranks are needed, or ties abound, that row is sorted.
- `cuts`: when it only matters which side of a few ranks each row is on, sorted bounds find them.
- `collapsed`: a shortcut for rows that a reduction has put on one point.
- `landmarks`: estimated ranks, from a random sample of the rows, where no pass is made.
"""
