"""FITS images and cubes, through the optional astropy."""

from importlib.util import find_spec

from poolconv.errors import DataError

if not find_spec("astropy"):
    raise DataError("FITS needs the extra poolconv[fits]", "add it with: pip install astropy")

from poolconv.formats.fits.reading import read
from poolconv.formats.fits.writing import write

__all__ = ["read", "write"]
