"""Results as text, figures and HTML pages. Nothing here measures anything.

Results call `views`. `summaries` finds the function that words a result (`audit_summary`,
`check_summary`, `certificate_summary`, `plan_summary`, `index_summary`, `graph_summary` or
`thesis_summary`), which returns a `summary`: a verdict, findings, tables and next steps, free of
any layout. `terminal`, `notebook` and `page` lay that out.
Only its command calls `clean_summary`.

A page adds `sections`, from `audit_page`, `check_page` or `search_page`, and fills the Jinja
`templates/`. Its `pictures` are Matplotlib `figures`, and `map_data` packs the points of its
interactive maps. `review_data` has the lists of rows that a person decides on, for the pages of a
check and of `niceness label` (`label_page`). `rows_file` writes per-row values as CSV or Parquet.
"""
