"""Grids as text: delimited rows, ESRI grids and JSON."""
