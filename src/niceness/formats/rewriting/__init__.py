"""Writing a copy of a data file that has chosen rows, all its columns, and some changes.

`copy.write_copy` takes an open `Source` and the `edits.Edits` to make, and picks a writer by the
kind of file and the output's ending: `tables` for Arrow tables, `lines` for CSV and JSON Lines,
`arrays` for NumPy's files, and `cells` for AnnData.
"""
