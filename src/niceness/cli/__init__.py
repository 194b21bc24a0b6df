"""The `niceness` command, built on Typer: flags in, summaries and files out.

`main` lists the commands and turns failures into exit statuses. They are defined in `audit`,
`check`, `clean`, `split`, `label`, `components`, `neighbors`, `shrink`, `index`, `upsert`,
`certify`, `compiling` and `reproduce`, with the shared `flags`. Each imports NumPy and the rest
only when it runs, so that `--help` is quick.

`reading` opens the files that the flags name, and `matching` pairs their rows. `queries` and
`searches` turn flags into the library's arguments, and `requirements` judges `--require`. `writing`
prints or saves a result, and `answers` the rows that `niceness search` finds. For `upsert`,
`records` reads the rows, `metadata` converts their other columns, and `storing` writes them.
`next_steps` and `search_steps` choose the command to run next, which `command_lines` writes.
For `clean`, `clean_copy` says what goes into its output.
For `label`, `label_rounds` applies a person's decisions, and `label_outputs` writes the result.
"""
