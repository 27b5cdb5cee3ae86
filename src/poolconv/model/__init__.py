"""The data model: what a grid is, and what is known about it."""
