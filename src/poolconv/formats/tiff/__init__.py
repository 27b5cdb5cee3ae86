"""TIFF, with GeoTIFF, ImageJ and OME."""
