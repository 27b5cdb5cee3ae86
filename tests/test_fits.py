"""FITS, against astropy's own reading and astropy.wcs."""

import gzip
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import SAMPLES, assert_same, convert, names_in, peak_memory, random_values, read_hwc, run, strips_of

import poolconv
from poolconv import DataError

fits = pytest.importorskip("astropy.io.fits")
WCS = pytest.importorskip("astropy.wcs").WCS

pytestmark = pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")

TYPES = ["uint8", "int8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"]
SKY = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 150.1, "CRVAL2": 2.2, "CRPIX1": 7.3, "CRPIX2": -4.0}
STEPS = {"CDELT1": -0.01, "CDELT2": 0.02}
CD = {"CD1_1": -0.01, "CD1_2": 0.003, "CD2_1": 0.002, "CD2_2": 0.02}
SIP = {"CTYPE1": "RA---TAN-SIP", "CTYPE2": "DEC--TAN-SIP", "A_ORDER": 2, "B_ORDER": 2}
SYSTEMS = {
    "steps": SKY | STEPS,
    "turned": SKY | STEPS | {"CROTA2": 25.0},
    "pc": SKY | STEPS | {"PC1_1": 0.8, "PC1_2": -0.6, "PC2_1": 0.6, "PC2_2": 0.8},
    "old pc": SKY | STEPS | {"PC001001": 0.8, "PC001002": -0.6, "PC002001": 0.6, "PC002002": 0.8},
    "pc alone": SKY | {"PC1_1": 0.01, "PC2_1": 0.004, "PC2_2": 0.02},
    "cd": SKY | CD,
    "sip": SKY | CD | SIP | {"A_2_0": 1e-3, "A_1_1": -2e-3, "B_0_2": 3e-3, "B_2_0": 1e-3},
    "tpv": SKY | CD | {"CTYPE1": "RA---TPV", "CTYPE2": "DEC--TPV", "PV1_1": 1.0, "PV1_4": 0.1, "PV2_1": 1.0},
    "defaults": {"CTYPE1": "X", "CTYPE2": "Y", "CRVAL1": 5.0},
}
FREQUENCY = {"CTYPE3": "FREQ", "CRVAL3": 1.4e9, "CDELT3": 1e6, "CRPIX3": 2.0}
STOKES = {"CTYPE4": "STOKES", "CRVAL4": 1.0, "CDELT4": 1.0, "CRPIX4": 1.0}


def save(values, cards=(), path="a.fits"):
    unit = fits.PrimaryHDU(values)
    unit.header.update(cards)
    unit.writeto(path, overwrite=True)


def result(stages="", **options):
    """The values, header and notes of a.fits after the stages, in a file that astropy finds to be valid."""
    notes = convert("a.fits", "b.fits", stages, **options)
    assert Path("b.fits").stat().st_size % 2880 == 0
    with fits.open("b.fits", memmap=False) as units:
        units.verify("exception")
        header = units[0].header.copy()
        return units[0].data, header, " ".join(notes)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_goes_in_and_out(dtype):
    values = random_values((3, 7, 5), dtype)
    if values.dtype.kind != "f":
        values.flat[:2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    save(values)
    with strips_of(2):
        read, written = poolconv.read("a.fits"), result()[0]
    assert_same(read[:, 0], values)
    assert_same(written, values)
    assert read.dtype.name == written.dtype.name == dtype


@pytest.mark.parametrize(
    "cards",
    [
        {"BSCALE": 0.25, "BZERO": 100, "BLANK": -7},
        {"BLANK": -7},
        {"BZERO": 32768, "BLANK": -7},
        {"BSCALE": 0.5, "BZERO": 1e9, "BLANK": -7},
    ],
)
def test_scale_zero_and_blank(cards):
    save(np.array([[1, 2], [-7, 32767]], "i2"), cards)
    expected = np.array([[1, 2], [np.nan, 32767]]) * cards.get("BSCALE", 1) + cards.get("BZERO", 0)
    assert_same(poolconv.read("a.fits"), expected)
    assert_same(result()[0], expected)


@pytest.mark.parametrize("tile", [None, (2, 4, 3), (3, 9, 8)])
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int32", "float32"])
def test_tile_compression(dtype, tile):
    values = random_values((3, 9, 8), dtype)
    if dtype == "float32":
        values[1, 2, 3] = np.nan
    fits.CompImageHDU(values, fits.Header(SYSTEMS["cd"]), tile_shape=tile).writeto("a.fits")
    with strips_of(3):
        written, header, notes = result()
    assert_same(written, fits.getdata("a.fits"))
    assert header["CD1_2"] == 0.003 and not notes and "ZIMAGE" not in header
    fits.CompImageHDU(values[0]).writeto("flat.fits")
    assert_same(poolconv.read("flat.fits"), fits.getdata("flat.fits"))


def test_the_first_image_is_read_and_the_rest_are_named():
    table = fits.BinTableHDU.from_columns([fits.Column("a", "J", array=[1])])
    images = [fits.ImageHDU(np.full((2, 2), number, "i2"), name=f"N{number}") for number in (1, 2)]
    fits.HDUList([fits.PrimaryHDU(header=fits.Header({"OBJECT": "M31"})), table, *images]).writeto("a.fits")
    values, header, notes = result()
    assert values.max() == 1 and (header["OBJECT"], header["EXTNAME"]) == ("M31", "N1") and "other images" in notes
    assert result(series=2)[0].max() == 2
    with pytest.raises(DataError, match="no series 3"):
        result(series=3)
    table.writeto("a.fits", overwrite=True)
    with pytest.raises(DataError, match="no image"):
        result()


def test_cards_are_kept_while_they_hold():
    cards = {
        "OBJECT": "x" * 100,
        "HIERARCH ESO DET": 3,
        "COMMENT": "hello",
        "BUNIT": "Jy",
        "DATAMAX": 9,
        "DATASEC": "[1:4,1:4]",
    }
    save(np.ones((4, 4), "f4"), cards)
    _, header, notes = result()
    assert all(header[key] == value for key, value in cards.items() if key != "COMMENT") and not notes
    _, header, notes = result("avgpool:2")
    assert header["BUNIT"] == "Jy" and "hello" in header["COMMENT"] and "poolconv avgpool:2" in header["HISTORY"]
    assert "DATAMAX" not in header and "DATASEC" not in header and "sections" in notes
    _, header, notes = result("sobel")
    assert "BUNIT" not in header and "BUNIT" in notes
    assert "FITS header" in convert("a.fits", "a.tif")[0]


def test_cards_that_break_the_standard_do_not_stop_it():
    save(np.ones((4, 4), "f4"), {"AAAA": "one", "BBBB": 12345, "CCCC": "cafe", "CRPIX1": "middle"})
    data = Path("a.fits").read_bytes().replace(b"'one     '", b"one two   ").replace(b"BBBB", b"b.bb")
    Path("a.fits").write_bytes(data.replace(b"cafe", b"caf\xe9"))
    assert "WCS was dropped" in run("a.fits", "maxpool", "-o", "b.fits").err
    assert fits.getheader("b.fits")["AAAA"] == "one two" and fits.getdata("b.fits").shape == (2, 2)


@pytest.mark.parametrize(
    "stages",
    [
        "avgpool:2x3",
        "box:3 avgpool:3:stride=2:pad=1",
        "pad:3 crop:top=5:left=4",
        "resize:width=60:height=12",
        "adaptive-avgpool:6x5",
        "crop:left=2 avgpool:2 pad:1 avgpool:1x2",
    ],
)
@pytest.mark.parametrize("system", SYSTEMS)
def test_the_wcs_follows(system, stages):
    """Averaging a ramp of pixel numbers gives each result cell's place in the input, without poolconv's geometry."""
    other = {f"{key}B": value for key, value in SYSTEMS["pc"].items()}
    save(np.indices((24, 30), float), SYSTEMS[system] | other)
    (rows, cols), header, notes = result(stages)
    row, col = np.mgrid[2:4, 2:4]
    assert not notes
    for key in " B" if system != "sip" else " ":
        before = WCS(fits.getheader("a.fits"), key=key, naxis=2).all_pix2world(cols[row, col], rows[row, col], 0)
        np.testing.assert_allclose(WCS(header, key=key, naxis=2).all_pix2world(col, row, 0), before, rtol=0, atol=1e-9)


def test_irafs_detector_coordinates_follow():
    save(np.ones((8, 8), "f4"), {"LTV1": -10.0})
    header = result("crop:left=2 avgpool:2")[1]
    assert header["LTM1_1"] * 13.5 + header["LTV1"] == 1 == header["LTM2_2"] * 1.5 + header["LTV2"]


@pytest.mark.parametrize(("stages", "cards"), [("flip", {}), ("transpose", {}), ("", {"CTYPE1": "RA---TAB"})])
def test_a_wcs_that_no_longer_holds_is_dropped(stages, cards):
    save(np.ones((4, 4), "f4"), SYSTEMS["sip"] | {"OBJECT": "M31"} | cards)
    _, header, notes = result(stages)
    assert "WCS was dropped" in notes and not SYSTEMS["sip"].keys() & set(header) and header["OBJECT"] == "M31"


def test_distortions_that_cannot_follow_are_named():
    save(np.ones((4, 4), "f4"), SYSTEMS["cd"] | {"CPDIS1": "Lookup", "DP1": "EXTVER: 1", "D2IMDIS1": "Lookup"})
    _, header, notes = result()
    assert "distortion" in notes and WCS(header).has_celestial and not any(key.startswith("D") for key in header)


def world(header, *pixel):
    return WCS(header).all_pix2world([pixel], 0)[0]


@pytest.mark.parametrize(
    ("stages", "frame", "planes"),
    [
        ("", 3, [2]),
        ("", "2-4", [1, 2, 3]),
        ("avgpool:2x1x1", None, [0.5, 2.5, 4.5]),
        ("avgpool:2x1x1", "2-6", [1.5, 3.5]),
    ],
)
def test_a_cubes_third_axis_follows(stages, frame, planes):
    save(np.indices((1, 6, 4, 4), float)[1], SYSTEMS["steps"] | FREQUENCY | STOKES)
    values, header, notes = result(stages, frame=frame)
    assert values.shape == (1, len(planes), 4, 4) and list(values[0, :, 0, 0]) == planes and not notes
    for index, plane in enumerate(planes):
        np.testing.assert_allclose(
            world(header, 1, 2, index, 0), world(fits.getheader("a.fits"), 1, 2, plane, 0), 1e-12
        )


def test_an_axis_that_is_pooled_away_leaves_the_others():
    save(random_values((1, 6, 4, 4), "f4"), SYSTEMS["steps"] | FREQUENCY | STOKES | {"WCSAXES": 4})
    values, header, notes = result("project:max")
    assert_same(values, fits.getdata("a.fits").max(1))
    assert "axis 3" in notes and list(WCS(header).wcs.ctype) == ["RA---TAN", "DEC--TAN", "STOKES"]
    np.testing.assert_allclose(world(header, 1, 2, 0), world(fits.getheader("a.fits"), 1, 2, 0, 0)[[0, 1, 3]], 1e-12)


def test_two_long_axes_are_t_and_z():
    values = random_values((2, 3, 4, 5), "i2")
    save(values, SYSTEMS["steps"] | FREQUENCY | STOKES)
    assert_same(result()[0], values)
    pooled, header, _ = result("project:max:axis=t")
    assert_same(pooled, values.max(0))
    assert list(WCS(header).wcs.ctype) == ["RA---TAN", "DEC--TAN", "FREQ"]


def test_new_channels_become_axis_three_and_read_back():
    save(random_values((2, 4, 5), "f4"), SYSTEMS["cd"] | {"CTYPE3": "FREQ", "CRVAL3": 1e9, "CD3_3": 1e6})
    values, header, _ = result("colormap")
    assert values.shape == (2, 3, 4, 5) == poolconv.read("b.fits").shape
    before = world(fits.getheader("a.fits"), 1, 2, 1)
    np.testing.assert_allclose(world(header, 1, 2, 0, 1)[[0, 1, 3]], before, 1e-12)
    convert("b.fits", "c.fits", "channel:1")
    np.testing.assert_allclose(world(fits.getheader("c.fits"), 1, 2, 1), before, 1e-12)


def test_a_picture_comes_back_through_pipes():
    piped = run(SAMPLES / "badge.png", "--to", "fits").stdout
    run("-o", "back.png", stdin=gzip.compress(piped))
    assert_same(read_hwc("back.png"), read_hwc(SAMPLES / "badge.png"))
    assert poolconv.read("back.png").alpha


def test_it_streams():
    save(np.zeros((6000, 3000), "u2"))
    assert peak_memory(lambda: convert("a.fits", "b.fits", "box:3", max_cells=1000)) < 30e6


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:3000],
        lambda data: data[:500],
        lambda data: data.replace(b"NAXIS3  =                    2", b"NAXIS3  =           2000000000"),
        lambda data: data.replace(b"NAXIS1  =                   30", b"NAXIS1  =                  -30"),
        lambda data: data.replace(b"BITPIX  =                  -32", b"BITPIX  =                   12"),
    ],
)
def test_damage_is_an_error(damage):
    save(np.ones((2, 30, 30), "f4"))
    Path("a.fits").write_bytes(damage(Path("a.fits").read_bytes()))
    with pytest.raises(DataError, match="truncated"):
        result()
    assert names_in() == ["a.fits"]


def test_without_astropy_the_extra_is_named(monkeypatch):
    save(np.ones((2, 2), "f4"))
    monkeypatch.delitem(sys.modules, "poolconv.formats.fits", raising=False)
    monkeypatch.setitem(sys.modules, "astropy", None)
    with pytest.raises(DataError, match=r"poolconv\[fits\]"):
        poolconv.read("a.fits")
