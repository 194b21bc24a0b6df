"""An index that is built to a recall, and certified to reach it.

Rows are dealt into *lists* by their nearest centre. What is left of a row is coded so that its
product with a query is a sum over the code's bits. The weightiest bits are the code's *head*. A
search visits the nearest lists, makes a *rough key* of each row's head by table look-ups, and reads
the *tail* only of rows whose rough key leaves them a chance. Rows that such a code would not
serve are stored exactly, and every search compares its query with all of those.
"""
