"""What a GeoTIFF says about its values, against GDAL."""

import numpy as np
import pytest
import rasterio
import tifffile
from helpers import assert_same, convert, peak_memory, random_values, read_hwc, strips_of
from PIL import Image
from rasterio.enums import ColorInterp
from rasterio.rpc import RPC
from rasterio.transform import Affine

import poolconv

PLACE = Affine(30, 0, 500000, 0, -30, 4000000)
CLASSES = {0: (0, 0, 0, 0), 11: (70, 107, 159, 255), 41: (104, 171, 95, 255), 82: (171, 108, 40, 255)}


def raster(values, nodata=None, then=lambda file: None, **options):
    """Channels first."""
    values = values if values.ndim == 3 else values[None]
    count, height, width = values.shape
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open(
            "a.tif", "w", "GTiff", width, height, count, "EPSG:32633", PLACE, values.dtype, nodata, **options
        ) as file,
    ):
        then(file)
        file.write(values)


def by_gdal(path):
    with rasterio.open(path) as file:
        return file.read(masked=True).astype(float).filled(np.nan).transpose(1, 2, 0)


def land_cover():
    values = np.array([[11, 11, 41, 0, 0, 0], [11, 82, 41, 82, 0, 0]], "u1")
    raster(values, 0, lambda file: file.write_colormap(1, CLASSES))


@pytest.mark.parametrize("options", [{}, {"depth": "8"}])
def test_classes_are_voted_on_and_keep_their_table(options):
    land_cover()
    assert convert("a.tif", "b.tif", "modepool:2", missing="skip", **options) == []
    with rasterio.open("b.tif") as file:
        assert file.read(1, masked=True).tolist() == [[11, 41, None]]
        assert {index: file.colormap(1)[index] for index in CLASSES} == CLASSES


@pytest.mark.parametrize("extension", ["png", "gif"])
def test_classes_in_a_picture(extension):
    land_cover()
    convert("a.tif", f"b.{extension}", "modepool:2", missing="skip")
    with Image.open(f"b.{extension}") as image:
        assert np.asarray(image).tolist() == [[11, 41, 0]]
        assert [tuple(pixel) for pixel in np.asarray(image.convert("RGBA"))[0]] == [CLASSES[n] for n in (11, 41, 0)]


def test_a_table_that_was_added_after_the_values():
    raster(np.array([[11, 41]], "u1"))
    with rasterio.open("a.tif", "r+") as file:
        file.write_colormap(1, CLASSES)
    with tifffile.TiffFile("a.tif", mode="r+b") as tiff:
        tiff.pages[0].tags["PhotometricInterpretation"].overwrite(1)
    with rasterio.open("a.tif") as file:
        assert file.colorinterp == (ColorInterp.palette,)
    assert_same(read_hwc("a.tif", palette="rgb")[0], [CLASSES[11][:3], CLASSES[41][:3]])


def test_a_value_next_to_the_mark_stays_real():
    raster(np.array([[-9999, 1]], "f4"), -9999)
    convert("a.tif", "b.tif", "add:-10000.001")
    assert_same(by_gdal("b.tif").ravel(), [np.nan, np.float32(1) + np.float32(-10000.001)])


def test_a_table_is_not_left_on_averages():
    land_cover()
    assert "colour table was dropped" in " ".join(convert("a.tif", "b.tif", "avgpool:2"))
    assert tifffile.TiffFile("b.tif").pages[0].colormap is None


def test_no_data_is_compared_with_the_index_when_colours_are_asked_for():
    land_cover()
    assert_same(read_hwc("a.tif", palette="rgb")[0, 2:4], [CLASSES[41][:3], [np.nan] * 3])
    tifffile.imwrite("b.tif", np.array([[0, 255]], "u1"), photometric="miniswhite", extratags=[(42113, "s", 0, "0")])
    assert_same(poolconv.read("b.tif"), [[np.nan, 0]])


@pytest.mark.parametrize(("bits", "values"), [(4, [1, 2, 9]), (2, [1, 2, 3]), (1, [0, 0, 1])])
def test_small_depths_are_not_scaled(bits, values):
    raster(np.array([values], "u1"), values[-1], nbits=bits)
    assert_same(poolconv.read("a.tif"), [[*values[:-1], np.nan]])


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("options", [{}, {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "lzw"}])
@pytest.mark.parametrize(("dtype", "channels"), [("uint16", 1), ("uint8", 3), ("float32", 2)])
def test_an_internal_mask(dtype, channels, options):
    valid = random_values((37, 50), "uint8") > 60

    def mask(file):
        file.write_mask(valid)
        file.build_overviews([2])

    raster(random_values((channels, 37, 50), dtype), then=mask, **options)
    expected = by_gdal("a.tif")
    assert_same(np.isnan(expected[..., 0]), ~valid)
    with strips_of(5):
        assert_same(read_hwc("a.tif"), expected)
    assert convert("a.tif", "b.tif") == []
    assert_same(by_gdal("b.tif"), expected)
    assert tifffile.TiffFile("b.tif").pages[0].dtype == dtype
    convert("a.tif", "b.tif", "avgpool:1")
    assert_same(by_gdal("b.tif"), expected)
    convert("a.tif", "b.tif", "transpose")
    assert_same(by_gdal("b.tif"), expected.swapaxes(0, 1))


def test_holes_that_differ_by_channel_do_not_fit_a_mask():
    raster(np.array([[[1, 2, 3]], [[2, 5, 6]]], "u1"), then=lambda file: file.write_mask(np.array([[1, 1, 0]], bool)))
    convert("a.tif", "b.tif", "calc:where(x==2,nan,x)")
    assert_same(by_gdal("b.tif")[0], [[1, np.nan], [np.nan, 5], [np.nan, np.nan]])


def test_masks_and_palettes_stream():
    values = np.tile(random_values((1000, 1000), "uint8"), (30, 1))

    def dress(file):
        file.write_mask(values > 9)
        file.write_colormap(1, CLASSES)

    raster(values, then=dress, tiled=True, compress="zstd")
    assert peak_memory(lambda: convert("a.tif", "b.tif", "flip:y", max_cells=10**6)) < values.nbytes
    assert_same(tifffile.imread("b.tif"), (values * (values > 9))[::-1])


@pytest.mark.parametrize("compress", ["lerc", "lerc_deflate", "lerc_zstd"])
@pytest.mark.parametrize(("channels", "interleave"), [(1, "band"), (3, "band"), (3, "pixel")])
@pytest.mark.parametrize("tiles", [{}, {"tiled": True, "blockxsize": 16, "blockysize": 16}])
def test_lerc_keeps_its_holes(compress, channels, interleave, tiles):
    values = random_values((channels, 20, 35), "float32")
    values[:, :16, :16] = values[:, 17, 3] = values[0, 18, 20] = np.nan
    raster(values, np.nan, compress=compress, interleave=interleave, **tiles)
    assert_same(read_hwc("a.tif"), values.transpose(1, 2, 0))


def test_lerc_with_alpha():
    values = random_values((4, 9, 12), "uint8")
    values[3] = 255 * (values[3] > 99)
    raster(values, compress="lerc", photometric="rgb", alpha="yes")
    with rasterio.open("a.tif") as file:
        assert_same(poolconv.read("a.tif"), file.read())


@pytest.mark.parametrize(
    ("mark", "cell"),
    [("-3.40282e+38", np.finfo("f4").min), ("3.402823e+38", np.finfo("f4").max), ("-9999.9", np.float32(-9999.901))],
)
def test_a_rounded_no_data_value(mark, cell):
    place = [(33550, "d", 3, (1, 1, 0)), (33922, "d", 6, (0, 0, 0, 5, 5, 0))]
    tifffile.imwrite("a.tif", np.array([[cell, 3]], "f4"), extratags=[(42113, "s", 0, mark), *place])
    convert("a.tif", "b.tif")
    for values in (by_gdal("a.tif"), read_hwc("a.tif"), by_gdal("b.tif")):
        assert_same(values.ravel(), [np.nan, 3])


def test_no_data_for_whole_pixels():
    raster(np.array([[[0, 0]], [[0, 7]], [[9, 9]]], "u1"), then=lambda file: file.update_tags(NODATA_VALUES="0 0 9"))
    assert_same(read_hwc("a.tif"), by_gdal("a.tif"))
    assert np.isnan(read_hwc("a.tif")).sum() == 3


def scaled_bands():
    def describe(file):
        file.descriptions, file.units = ("red <&> é", "nir"), ("K", "m")
        file.scales, file.offsets = (0.01, 0.5), (5, -1)

    values = np.array([[[1000, 40950]], [[0, 65535]]], "u2")
    raster(values, then=describe)
    return values * np.array([0.01, 0.5])[:, None, None] + np.array([5, -1])[:, None, None]


@pytest.mark.parametrize("options", [{}, {"depth": "8"}, {"depth": "float"}, {"range": "-1000,70000", "depth": "16"}])
def test_real_values_survive_any_depth(options):
    real = scaled_bands()
    convert("a.tif", "b.tif", **options)
    with rasterio.open("b.tif") as file:
        assert (file.descriptions, file.units) == (("red <&> é", "nir"), ("K", "m"))
        for band, scale, offset, expected in zip(file.read(), file.scales, file.offsets, real, strict=True):
            assert np.abs(band * scale + offset - expected).max() <= scale / 2


def test_band_facts_follow_their_channel():
    scaled_bands()
    convert("a.tif", "b.tif", "channel:2")
    with rasterio.open("b.tif") as file:
        assert (file.descriptions, file.scales, file.offsets) == (("nir",), (0.5,), (-1,))
    assert "scale and offset were dropped" in " ".join(convert("a.tif", "b.tif", "scale:2"))
    with rasterio.open("b.tif") as file:
        assert file.scales == (1, 1)


@pytest.mark.parametrize("options", [{"interleave": "band"}, {"interleave": "pixel"}, {"photometric": "ycbcr"}])
@pytest.mark.parametrize("tiles", [{}, {"tiled": True, "blockxsize": 16, "blockysize": 16}])
def test_jpeg_inside(options, tiles):
    raster(np.indices((3, 40, 35)).sum(axis=0).astype("u1") * 3, compress="jpeg", **options, **tiles)
    assert np.abs(read_hwc("a.tif") - by_gdal("a.tif")).max() <= 2


def test_rpcs_are_named():
    terms = [1.0] + [0.0] * 19
    rpcs = RPC(0, 1, 0, 1, terms, terms, 0, 1, 0, 1, terms, terms, 0, 1)
    raster(np.ones((2, 2), "u1"), rpcs=rpcs)
    assert convert("a.tif", "b.tif") == ["the RPCs were dropped, since poolconv does not carry them over"]


def test_a_colour_map_of_a_grid_with_holes_is_8_bit():
    raster(np.array([[-9999, 0, 10]], "f4"), -9999)
    convert("a.tif", "b.tif", "colormap:gray")
    with rasterio.open("b.tif") as file:
        assert (file.dtypes[0], file.nodata, file.colorinterp[3]) == ("uint8", None, ColorInterp.alpha)
        assert file.read(1, masked=True).tolist() == [[None, 0, 255]] and file.transform == PLACE


@pytest.mark.parametrize(("dtype", "predictor"), [("uint8", 1), ("int16", 2), ("float32", 3)])
@pytest.mark.parametrize("channels", [1, 3])
def test_compression_and_tiles_are_like_the_inputs(dtype, predictor, channels):
    values = random_values((channels, 70, 50), dtype)
    raster(values, compress="lzw", predictor=predictor, tiled=True, blockxsize=32, blockysize=16)
    convert("a.tif", "b.tif", "flip")
    page = tifffile.TiffFile("b.tif").pages[0]
    assert (page.compression, page.predictor, page.tile) == (8, predictor, (16, 32))
    convert("a.tif", "c.tif", "flip", compression=0)
    assert tifffile.TiffFile("c.tif").pages[0].compression == 1
    with pytest.warns(rasterio.errors.NotGeoreferencedWarning):
        for name in ("b.tif", "c.tif"):
            assert_same(by_gdal(name), values.transpose(1, 2, 0)[:, ::-1])
