"""ImageJ and OME files, against tifffile and ElementTree."""

import re
import time
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from helpers import assert_same, convert, random_values, read_hwc
from PIL import Image

import poolconv
from poolconv import DataError

GREEN = np.array([0, 1, 0], "u2")[:, None] * np.arange(256, dtype="u2") * 256


def entries(path):
    with tifffile.TiffFile(path) as tiff:
        return tiff.imagej_metadata


def pixels(path):
    with tifffile.TiffFile(path) as tiff:
        return ElementTree.fromstring(tiff.ome_metadata).find("{*}Image/{*}Pixels")


def redescribe(old, new):
    with tifffile.TiffFile("a.tif", mode="r+b") as tiff:
        description = tiff.pages[0].tags["ImageDescription"]
        assert re.search(old, description.value)
        description.overwrite(re.sub(old, new, description.value))


@pytest.mark.parametrize("stages", ["flip", "sumpool:2", "avgpool:2"])
def test_a_lookup_table_only_says_how_values_look(stages):
    values = np.array([[10, 20], [30, 200]], "u1")
    tifffile.imwrite("a.tif", values, imagej=True, colormap=GREEN)
    convert("a.tif", "b.tif", stages)
    assert_same(tifffile.imread("b.tif"), poolconv.apply(values, stages))
    assert_same(tifffile.TiffFile("b.tif").pages[0].colormap >> 8, GREEN >> 8)
    assert read_hwc("a.tif", palette="rgb")[1, 1].tolist() == [0, 200, 0]


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_an_inverting_table(dtype):
    tifffile.imwrite(
        "a.tif", np.array([[10, 200]], dtype), photometric="miniswhite", description="ImageJ=1.54f", metadata=None
    )
    assert convert("a.tif", "b.tif", "global-maxpool") == []
    assert tifffile.imread("b.tif").item() == 200 and tifffile.TiffFile("b.tif").pages[0].photometric == 0
    assert poolconv.read("a.tif", palette="rgb").tolist() == [[np.iinfo(dtype).max - 10, np.iinfo(dtype).max - 200]]


def test_calibration_of_values():
    line = {"cf": 0, "c0": -32768, "c1": 1, "vunit": "HU"}
    curve = {"cf": 1, "c0": 1, "c1": 2, "c2": 3, "vunit": "OD"}
    for given, stages, holds in (
        (line, "maxpool", True),
        (line, "sumpool", False),
        (curve, "flip", True),
        (curve, "box", False),
    ):
        tifffile.imwrite("a.tif", np.ones((2, 4, 4), "u1"), imagej=True, metadata={"axes": "ZYX", **given})
        notes = convert("a.tif", "b.tif", stages)
        assert {key: entries("b.tif").get(key) for key in given} == (given if holds else dict.fromkeys(given))
        assert any("scale and offset were dropped" in note for note in notes) != holds


def test_the_mean_of_counts_is_not_rounded():
    counts = (np.arange(10) < 3).astype("u2").reshape(10, 1, 1).repeat(2, axis=2)
    tifffile.imwrite("a.tif", counts, imagej=True, metadata={"axes": "TYX"})
    [note] = convert("a.tif", "b.tif", "project:mean")
    assert tifffile.imread("b.tif").ravel().tolist() == pytest.approx([0.3, 0.3]) and "--depth" in note


def hyperstack():
    values = random_values((4, 6, 2, 8, 8), "uint16")
    tables = [(GREEN >> 8).astype("u1"), (GREEN[[1, 0, 1]] >> 8).astype("u1")]
    facts = {"unit": "\\u00B5m", "yunit": "mm", "zunit": "nm", "spacing": 300, "finterval": 2, "tunit": "min"}
    facts |= {"xorigin": 6, "yorigin": 2, "mode": "composite", "LUTs": tables, "Ranges": (0, 99, 5, 999)}
    facts |= {"axes": "TZCYX", "Labels": ["GFP", "Cy5 é"] * 24}
    tifffile.imwrite("a.tif", values, imagej=True, resolution=(4, 2), metadata=facts)
    return values, facts


def test_imagej_facts_follow_the_stages():
    values, given = hyperstack()
    assert convert("a.tif", "b.tif", "maxpool:3x2x2") == []
    found = entries("b.tif")
    assert_same(tifffile.imread("b.tif"), values.reshape(4, 2, 3, 2, 4, 2, 4, 2).max(axis=(2, 5, 7)))
    assert tifffile.TiffFile("b.tif").pages[0].resolution == (2, 1)
    assert (found["spacing"], found["xorigin"], found["yorigin"], found["Labels"]) == (900, 3, 1, ["GFP", "Cy5 é"] * 8)
    for key in ("unit", "yunit", "zunit", "finterval", "tunit", "mode", "LUTs", "Ranges"):
        assert_same(found[key], given[key])
    convert("a.tif", "b.tif", "channel:2 project:axis=z")
    assert (entries("b.tif")["frames"], entries("b.tif")["Labels"]) == (4, ["Cy5 é"] * 4)
    assert_same(tifffile.TiffFile("b.tif").pages[0].colormap >> 8, given["LUTs"][1])
    assert "slice spacing and time step were dropped" in convert("a.tif", "b.tif", frame="5-8")[0]


def test_imagej_to_ome():
    values, _ = hyperstack()
    assert convert("a.tif", "b.ome.tif") == ["the coordinates' origin was dropped, since OME does not hold it"]
    assert_same(tifffile.imread("b.ome.tif"), values)
    found = pixels("b.ome.tif")
    steps = [
        (float(found.get(key)), found.get(f"{key}Unit"))
        for key in (*(f"PhysicalSize{n}" for n in "XYZ"), "TimeIncrement")
    ]
    assert steps == [(0.25, "µm"), (0.5, "mm"), (300, "nm"), (2, "min")]
    channels = [(each.get("Name"), int(each.get("Color")) & 0xFFFFFFFF) for each in found.findall("{*}Channel")]
    assert channels == [("GFP", 0x00FF00FF), ("Cy5 é", 0xFF00FFFF)]


def test_slice_labels_stay_with_their_slices_or_go():
    tifffile.imwrite("a.tif", np.ones((3, 4, 4), "u1"), imagej=True, metadata={"axes": "ZYX", "Labels": list("abc")})
    assert convert("a.tif", "b.tif", "maxpool") == [] and entries("b.tif")["Labels"] == list("abc")
    assert "slice labels were dropped" in convert("a.tif", "b.tif", "project")[0] and "Labels" not in entries("b.tif")


def test_series_are_never_joined():
    values = random_values((2, 3, 2, 8, 8), "uint16")
    facts = {"axes": "TCYX", "Channel": {"Name": ["DAPI", "<G&FP>"]}, "PhysicalSizeY": 0.5}
    with tifffile.TiffWriter("a.tif", ome=True) as tiff:
        for position in values:
            tiff.write(position, metadata=facts | {"PhysicalSizeX": 500, "PhysicalSizeXUnit": "nm"})
    for series in (None, 3):
        with pytest.raises(DataError, match="--series N"):
            poolconv.read("a.tif", series=series)
    assert convert("a.tif", "b.ome.tif", "maxpool:2", series=2) == []
    assert tifffile.TiffFile("b.ome.tif").series[0].axes == "TCYX"
    assert_same(tifffile.imread("b.ome.tif"), values[1].reshape(3, 2, 4, 2, 4, 2).max(axis=(3, 5)))
    found = pixels("b.ome.tif")
    assert [each.get("Name") for each in found.findall("{*}Channel")] == ["DAPI", "<G&FP>"]
    assert [(float(found.get(f"PhysicalSize{n}")), found.get(f"PhysicalSize{n}Unit")) for n in "XY"] == [
        (1000, "nm"),
        (1, "µm"),
    ]
    with pytest.raises(DataError, match="no series 2"):
        poolconv.read("b.ome.tif", series=2)


@pytest.mark.parametrize("axes", ["TZCYX", "ZTCYX", "CZTYX", "TCZYX"])
def test_every_order_of_axes(axes):
    values = random_values((2, 3, 4, 5, 6), "uint8")
    tifffile.imwrite("a.tif", values, ome=True, photometric="minisblack", metadata={"axes": axes})
    convert("a.tif", "b.tif", "project:axis=z")
    projected = values.transpose([axes.index(name) for name in "TZCYX"]).max(axis=1)
    assert_same(tifffile.imread("b.tif"), projected)
    convert("a.tif", "b.tif")
    assert_same(tifffile.imread("b.tif"), values.transpose([axes.index(name) for name in "TZCYX"]))


def test_one_file_of_a_set():
    values = random_values((3, 5, 6), "uint8")
    runs = "".join(
        f'<TiffData FirstC="{c}" FirstZ="{z}" IFD="{z}"><UUID FileName="{name}.tif">urn:uuid:{c}</UUID></TiffData>'
        for c, name in enumerate("ba")
        for z in range(3)
    )
    xml = (
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image><Pixels '
        'DimensionOrder="XYCZT" SizeC="2" SizeZ="3" SizeT="1"><Channel Name="one"/><Channel Name="two"/>'
        f"{runs}</Pixels></Image></OME>"
    )
    tifffile.imwrite("a.tif", values, photometric="minisblack", description=xml, metadata=None)
    assert convert("a.tif", "b.tif") == ["its series goes on in other files, which were not read"]
    assert_same(tifffile.imread("b.tif"), values)
    assert (pixels("b.tif").get("SizeZ"), pixels("b.tif").find("{*}Channel").get("Name")) == ("3", "two")


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P", "1"])
def test_any_picture_can_be_ome(mode):
    image = Image.fromarray(random_values((6, 9, 4), "uint8")).convert("RGB" if mode == "P" else mode).convert(mode)
    image.save("a.png")
    assert convert("a.png", "b.ome.tif") == [] and tifffile.TiffFile("b.ome.tif").is_ome
    assert_same(tifffile.imread("b.ome.tif"), np.asarray(image.convert({"P": "RGB", "1": "L"}.get(mode, mode))))


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ({"ome": True}, '(SizeT|PlaneCount)="2"', r'\1="20000000"'),
        ({"ome": True}, 'SizeT="2"', 'SizeT="3"'),
        ({"imagej": True}, "(images|frames)=2", r"\1=20000000"),
        ({}, r"\[2,", "[20000000,"),
    ],
)
def test_a_count_that_the_file_cannot_hold(kind, old, new, compression):
    tifffile.imwrite("a.tif", np.ones((2, 4, 5), "u1"), metadata={"axes": "TYX"}, compression=compression, **kind)
    redescribe(old, new)
    began = time.process_time()
    with pytest.raises(DataError, match="truncated"):
        poolconv.read("a.tif", frame=1)
    assert time.process_time() - began < 0.5
