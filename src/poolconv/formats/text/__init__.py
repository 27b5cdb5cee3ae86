"""Grids as text.

Rows of numbers take one path. `runs` cuts the file into pieces of bounded size, and `cells` says what a piece of a line
is. From the first lines, `dialect` finds the separator and `names` what may be left out. `rows` holds every line to
that and gathers a `table`, and `layout` decides whether they are a matrix, blocks or `points`.
"""
