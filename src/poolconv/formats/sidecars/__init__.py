"""The small files beside a raster that say where it lies: world files, .prj and GDAL's .aux.xml."""
