"""Readers that turn users' files into vectors, labels and ids.

`source.Source` parses `FILE` or `FILE:NAME` and picks a module by the file's extension. That
module's `open_file(path)` returns a `contents.Contents`: the file's named *parts* (arrays or
columns), read on demand and memory-mapped where possible. Any guess about how to read a file is
recorded in `Contents.remarks` for the user to check.

- Arrays: `npy`, `npz`, `binary` (.fvecs, .fbin), `hdf5`, `h5ad`, `matlab` and `safetensors`.
- Tables, which all extend `table.ArrowTable`: `parquet`, `feather`, `delimited` (CSV), `words`
  (word2vec text), and `delta` and `iceberg` through `streamed`. `folders` finds a table's files.
- `jsonl` reads JSON Lines, and `qrels` relevance judgements.
- Parsing: `text` opens and decompresses, `layout` and `csv_cells` split a CSV, `numerals` reads
  numbers, and `vector_cells` and `vector_text` read a whole vector that is stored in one cell.
- `rewriting` writes a copy of a file with chosen rows, and with columns changed or added.
"""
