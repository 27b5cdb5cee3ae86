"""TIFF, .npy and places on a map."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from helpers import SAMPLES, assert_same, convert, peak_memory, random_values, read_hwc, strips_of
from rasterio.transform import Affine

import poolconv
from poolconv import DataError, apply


@pytest.mark.parametrize("dtype", ["uint8", ">u2", "int16", "uint32", "float16", "float32", ">f8"])
@pytest.mark.parametrize("channels", [1, 3, 5])
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rowsperstrip": 5},
        {"tile": (16, 32)},
        {"compression": "lzw", "rowsperstrip": 7},
        {"compression": "zstd", "tile": (16, 16), "predictor": True},
    ],
)
def test_every_layout(dtype, channels, planar, options):
    values = random_values((37, 50, channels), dtype.lstrip(">")).astype(dtype)
    stored = values[..., 0] if channels == 1 else values.transpose(2, 0, 1) if planar else values
    config = None if channels == 1 else "separate" if planar else "contig"
    tifffile.imwrite(
        "a.tif", stored, photometric="rgb" if channels == 3 else "minisblack", planarconfig=config, **options
    )
    with strips_of(6):
        assert_same(read_hwc("a.tif"), values)


def test_photometric_kinds():
    tifffile.imwrite("a.tif", np.array([[0, 1000]], "u2"), photometric="miniswhite")
    assert poolconv.read("a.tif").tolist() == [[65535, 64535]]
    tifffile.imwrite("a.tif", np.array([[[255, 0, 51, 0], [0, 0, 0, 255]]], "u1"), photometric="separated")
    assert read_hwc("a.tif").tolist() == [[[0, 255, 204], [0, 0, 0]]]
    tifffile.imwrite("a.tif", np.array([[[50, 10, 0, 51]]], "u1"), photometric="rgb", extrasamples=["assocalpha"])
    assert read_hwc("a.tif").tolist() == [[[250, 50, 0, 51]]] and poolconv.read("a.tif").alpha
    tifffile.imwrite("a.tif", np.ones((2, 2, 4), "u1"), photometric="rgb", extrasamples=["unspecified"])
    assert not poolconv.read("a.tif").alpha
    tifffile.imwrite("a.tif", np.full((32, 32, 3), (200, 100, 50), "u1"), compression="jpeg", tile=(16, 16))
    assert np.abs(read_hwc("a.tif") - [200, 100, 50]).max() <= 2


def test_overviews_and_masks_are_not_frames():
    with tifffile.TiffWriter("a.tif") as tiff:
        tiff.write(np.ones((8, 8), "u1"), metadata=None)
        tiff.write(np.ones((4, 4), "u1"), subfiletype=1, metadata=None)
        tiff.write(np.ones((8, 8), bool), subfiletype=4, photometric="mask", metadata=None)
    assert poolconv.read("a.tif").shape == (8, 8)


def test_pages_of_different_sizes():
    with tifffile.TiffWriter("a.tif") as tiff:
        for side in (4, 8):
            tiff.write(np.ones((side, side), "u1"), metadata=None)
    convert("a.tif", "b.tif", "maxpool")
    with tifffile.TiffFile("b.tif") as tiff:
        assert [page.shape for page in tiff.pages] == [(2, 2), (4, 4)]
    with pytest.raises(DataError, match="--frame N"):
        convert("a.tif", "b.json")


@pytest.mark.parametrize("options", [{"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True}])
@pytest.mark.parametrize("compression", [None, 3])
def test_stacks_keep_their_axes_and_pixel_size(options, compression):
    values = random_values((2, 3, 2, 8, 10), "uint16")
    facts = {"unit": "um", "spacing": 3} if "imagej" in options else {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25}
    tifffile.imwrite("a.tif", values, resolution=(4, 4), metadata={"axes": "TZCYX", **facts}, **options)
    assert_same(poolconv.read("a.tif"), values.reshape(6, 2, 8, 10))
    convert("a.tif", "b.tif", "sumpool:2", compression=compression)
    with tifffile.TiffFile("b.tif") as tiff:
        assert tiff.series[0].axes == "TZCYX"
        assert_same(tiff.asarray(), values.reshape(2, 3, 2, 4, 2, 5, 2).sum(axis=(4, 6)))
        if "imagej" in options:
            assert (tiff.pages[0].resolution, tiff.imagej_metadata["unit"], tiff.imagej_metadata["spacing"]) == (
                (2, 2),
                "um",
                3,
            )
        else:
            assert 'PhysicalSizeX="0.5"' in tiff.ome_metadata
    Path("cut.tif").write_bytes(Path("a.tif").read_bytes()[:1500])
    with pytest.raises(DataError):
        poolconv.read("cut.tif")


def test_a_stack_of_many_channels():
    values = random_values((40, 6, 6), "uint16")
    tifffile.imwrite("a.tif", values, imagej=True, metadata={"axes": "CYX"})
    convert("a.tif", "b.tif", "flip")
    assert_same(tifffile.imread("b.tif"), values[..., ::-1])


def test_channels_before_slices():
    values = random_values((2, 3, 5, 6), "uint8")
    tifffile.imwrite("a.tif", values, ome=True, photometric="minisblack", metadata={"axes": "CZYX"})
    assert_same(poolconv.read("a.tif"), values.swapaxes(0, 1))


def test_pixel_size_follows_the_stages():
    tifffile.imwrite("a.tif", np.zeros((8, 12), "u1"), resolution=(300, 600), resolutionunit="inch")
    convert("a.tif", "b.tif", "maxpool:2x3 transpose")
    with tifffile.TiffFile("b.tif") as tiff:
        assert tiff.pages[0].resolution == pytest.approx((300, 100)) and tiff.pages[0].resolutionunit == 2


@pytest.mark.parametrize(
    ("dtype", "stages", "stored"),
    [
        ("uint8", "maxpool", "uint8"),
        ("uint16", "gaussian", "float32"),
        ("uint8", "gaussian", "uint8"),
        ("uint8", "sumpool", "uint16"),
        ("uint16", "sumpool", "uint32"),
        ("uint8", "sobel:x", "int16"),
        ("uint8", "sobel", "float32"),
        ("uint16", "normalize:0,1", "float32"),
        ("int16", "maxpool", "int16"),
        ("int16", "avgpool", "float32"),
        ("float64", "gaussian", "float64"),
    ],
)
@pytest.mark.parametrize("dark", [False, True])
def test_tiff_loses_no_measurement(dtype, stages, stored, dark):
    values = random_values((8, 8), dtype) * (not dark)
    tifffile.imwrite("a.tif", values)
    notes = convert("a.tif", "b.tif", stages)
    assert [stored in note and "--depth" in note for note in notes] == ([] if stored == dtype else [True])
    result = tifffile.imread("b.tif")
    assert result.dtype == stored
    assert_same(result, apply(values, stages) if result.dtype.kind == "f" else np.rint(apply(values, stages)))


@pytest.mark.parametrize("target", ["b.tif", "b.png"])
@pytest.mark.parametrize("stages", ["gaussian:333", "gaussian:511", "blurpool:999", "box:999 gaussian:77"])
def test_white_never_wraps_round(stages, target):
    tifffile.imwrite("a.tif", np.full((4, 4, 3), 65535, "u2"), photometric="rgb")
    assert convert("a.tif", target, stages) == [] and (poolconv.read(target) == 65535).all()


def test_depth_and_range_override():
    tifffile.imwrite("a.tif", np.array([[0, 257, 65535]], "u2"))
    convert("a.tif", "b.tif", depth="8")
    assert tifffile.imread("b.tif").tolist() == [[0, 1, 255]]
    convert("a.tif", "b.tif", "scale:0.5", depth="float")
    assert tifffile.imread("b.tif").tolist() == [[0, 128.5, 32767.5]]


def write_map(values, transform, nodata=None, point=False, **options):
    height, width = values.shape
    with rasterio.open(
        "a.tif", "w", "GTiff", width, height, 1, "EPSG:32633", transform, values.dtype, nodata, **options
    ) as file:
        file.update_tags(AREA_OR_POINT="Point" if point else "Area")
        file.write(values, 1)
        file.scales = (0.01,)


NORTH_UP = Affine(10, 0, 500000, 0, -10, 4100000)


@pytest.mark.parametrize(
    ("stages", "first_centre", "step"),
    [
        ("maxpool:2", (1, 1), 2),
        ("avgpool:3:stride=2:pad=1", (0.5, 0.5), 2),
        ("conv:1,1,1/1,1,1:dilation=2", (1.5, 2.5), 1),
        ("gaussian pad:2 crop:top=5:left=3 maxpool:3:ceil", (4.5, 2.5), 3),
        ("resize:width=3", (2, 2), 4),
    ],
)
@pytest.mark.parametrize(
    ("source", "target", "transform", "point"),
    [
        ("a.tif", "b.tif", NORTH_UP, False),
        ("a.tif", "b.tif", NORTH_UP, True),
        ("a.tif", "b.tif", Affine(8, 6, 1000, 6, -8, 2000), False),
        ("a.asc", "b.asc", NORTH_UP, False),
        ("a.asc", "b.tif", NORTH_UP, False),
        ("a.tif", "b.asc", NORTH_UP, True),
    ],
)
def test_cells_land_on_their_windows_centres(stages, first_centre, step, source, target, transform, point):
    values = random_values((20, 12), "float32")
    write_map(values, transform, point=point)
    with rasterio.open("a.asc", "w", "AAIGrid", 12, 20, 1, transform=NORTH_UP, dtype="float32") as file:
        file.write(values, 1)
    convert(source, target, stages)
    with rasterio.open(target) as file:
        for index in (0, 2):
            row, col = (centre + index * step for centre in first_centre)
            assert file.xy(index, index) == pytest.approx(transform @ (col, row), abs=1e-6)
        assert source != "a.tif" or target != "b.tif" or file.crs == "EPSG:32633"


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("int16", -9999), ("uint8", 255), ("float32", -3.4028234663852886e38), ("float32", np.nan)]
)
@pytest.mark.parametrize("stages", ["maxpool:1x2", "avgpool:1x2"])
@pytest.mark.parametrize("target", ["b.tif", "b.asc"])
def test_no_data_survives(dtype, nodata, stages, target):
    write_map(np.array([[nodata, 1, 4, 4], [nodata, 1, 4, 4]], dtype), NORTH_UP, nodata)
    convert("a.tif", target, stages.replace("1x2", "2"))
    with rasterio.open(target) as file:
        assert file.read(1, masked=True).tolist() == [[None, 4]]
        assert target == "b.asc" or (file.scales == (0.01,) and file.nodata == pytest.approx(nodata, nan_ok=True))


@pytest.mark.parametrize("target", ["b.tif", "b.asc"])
def test_a_real_value_never_becomes_no_data(target):
    write_map(np.array([[0, 5, 7]], "u1"), NORTH_UP, nodata=0)
    convert("a.tif", target, "scale:offset=-5")
    with rasterio.open(target) as file:
        assert file.read(1, masked=True).tolist() == [[None, 0, 2]]


def test_sparse_tiles_are_missing():
    write_map(np.full((32, 32), -1, "i2"), NORTH_UP, -1, tiled=True, blockxsize=16, blockysize=16, sparse_ok=True)
    assert np.isnan(poolconv.read("a.tif")).all()


def test_a_position_that_is_lost_is_said_to_be():
    write_map(np.ones((4, 4), "u1"), NORTH_UP)
    assert any("position was dropped" in note for note in convert("a.tif", "b.tif", "flip"))
    with tifffile.TiffFile("b.tif") as tiff:
        assert not tiff.is_geotiff
    with pytest.raises(DataError, match="equal strides"):
        convert(SAMPLES / "terrain.asc", "b.asc", "maxpool:1x2")


def test_the_lower_corner_moves_only_when_rows_drop():
    Path("a.asc").write_text("ncols 2\nnrows 3\nxllcorner 0.1\nyllcorner 0.1\ncellsize 0.7\n1 2\n3 4\n5 6\n")
    for stages, corner in (("box", "0.1"), ("maxpool", "0.8")):
        convert("a.asc", "b.asc", stages)
        assert f"xllcorner 0.1\nyllcorner {corner}\n" in Path("b.asc").read_text()


@pytest.mark.parametrize(("source", "target"), [("a.tif", "b.npy"), ("a.npy", "b.tif")])
def test_streaming_has_no_seams_and_holds_little(source, target):
    values = np.tile(random_values((1000, 1000), "uint16"), (40, 1))
    tifffile.imwrite("a.tif", values, tile=(256, 256), compression="zstd")
    np.save("a.npy", values)
    stages = "gaussian:1.5 sobel maxpool:2"
    assert peak_memory(lambda: convert(source, target, stages, max_cells=10**6)) < values.nbytes / 4
    assert_same(poolconv.read(target), apply(values, stages))
    for stages, name in (("transpose", "c.tif"), ("", "c.png")):
        with pytest.raises(DataError, match="--max-cells"):
            convert(source, name, stages, max_cells=10**6)


@pytest.mark.parametrize("dtype", ["?", ">i4", "f2"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("layout", ["chw", "hwc"])
def test_npy(dtype, order, layout):
    values = random_values((2, 5, 6, 3), "uint8").astype(dtype, order=order)
    np.save("a.npy", values)
    with strips_of(2):
        convert("a.npy", "b.npy", "flip:y", layout=layout)
    assert_same(np.load("b.npy"), np.flip(values, 1 if layout == "hwc" else 2))
    with pytest.raises(DataError, match="--layout"):
        convert("a.npy", "b.npy")


@pytest.mark.parametrize(
    "values", [np.array([[{}]]), np.ones((2, 2), complex), np.ones(3), np.ones((1,) * 5), np.ones((0, 3)), np.array(1)]
)
def test_npy_refusals(values):
    np.save("a.npy", values)
    with pytest.raises(DataError):
        poolconv.read("a.npy")


@pytest.mark.parametrize(("cols", "side"), [(8000, 512), (8400, 256)])
def test_a_very_wide_result_gets_smaller_tiles(cols, side):
    values = random_values((20, cols), "float32")
    tifffile.imwrite("a.tif", values, tile=(512, 512), compression="zlib")
    convert("a.tif", "b.tif")
    with tifffile.TiffFile("b.tif") as tiff:
        assert tiff.pages[0].tile == (side, side)
        assert_same(tiff.asarray(), values)
