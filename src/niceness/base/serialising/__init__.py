"""The one serialiser of results, for files and for pickles.

`schema` turns a dataclass into an *entry*, a dict with a key for each field, and back, as its type
annotations direct. Arrays, and values of any type that it does not know, stay as they are in an
entry. `documents` writes entries as JSON, and `pickles` hands them to `pickle`; each adds a format
number and a checksum (see `checksums`). `arrays` reads arrays back from JSON, `archives` reads a
document from a `.npz`, and `kinds` gives each class the name under which it is stored. Indexes are
files of `array_files`.
"""
