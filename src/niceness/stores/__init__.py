"""Adapters that present vector databases and other libraries' indexes as a `Searcher`.

`catalog` picks the adapter for an object, a file or a URL. A database is a `store`, which supplies
its own vectors and ids, and opens one read-only snapshot for each run:

- pgvector: `postgres` connects, `postgres_table` reads rows, `postgres_plans` asks the planner
which index serves a search, `postgres_settings` has the session's parameters, and `postgres_search`
  searches.
- LanceDB: `lance` opens a table, and `lance_search` reads and searches one version of it.
- Our own `Collection`: `collection_store`, whose snapshot is in `collection/searcher.py`.

Indexes in memory have `faiss_index` (with `faiss_layers` and `faiss_settings`), `hnswlib_index` and
`usearch_index`, which set their search parameters through `knobs`. `adapters` wraps a function or
a table of ids. `capabilities` says which codecs each database can hold, and renders the programs in
`recipes/`.
"""
