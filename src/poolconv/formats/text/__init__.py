"""Grids as text.

Rows of numbers take one path. `runs` cuts the file into pieces of bounded size, and `cells` says what a piece of a line
is. From the first lines, `dialect` finds the separator and `names` what may be left out. `table` holds every line to
that and gathers the rows, and `layout` decides whether they are a matrix, blocks or `points`.
"""
