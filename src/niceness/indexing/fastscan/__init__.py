"""The search kernel: FastScan over the codes' heads, then refinement by their tails.

FastScan (André, Kermarrec and Le Scouarnec 2015; Faiss' `IndexIVFFastScan`) stores the codes of
a block of rows interleaved, so that one byte shuffle looks up 4 bits of every row in a table.

`scanner` splits a batch of queries among threads. `query` multiplies the centroids by a group of
queries at a time and ranks them, and `tables` builds each query's look-up tables. `scan` probes
the lists and queues the rows that their heads do not rule out, and `refine` scores those by their
full codes into a top-k heap. `segment` is the memory layout of the codes, and `simd` has the vector
instructions.
"""
