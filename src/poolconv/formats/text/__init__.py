"""Grids as text.

Rows of numbers all take one path:

- `runs` cuts the file into pieces of bounded size. `cells` has the rule for what a cell is, and `names` the rule for
  what may be left out.
- From a `sample` of the first lines, `dialect` finds the separator and `head` where the rows begin.
- `rows` holds every line to that, and gathers a `table` of `numbers`, with its `columns` and the `gaps` between rows.
- `quick` and `aligned` read many lines at once, where those hold nothing unusual.
- `layout` decides whether the table is a matrix, blocks or `points`.
"""
