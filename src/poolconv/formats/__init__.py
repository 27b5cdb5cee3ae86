"""Bytes to Grid and back. This layer knows no stage, and imports a codec only when a file needs it."""
