"""World files, .prj and .aux.xml, against GDAL."""

import os
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import names_in, run
from PIL import Image

from poolconv import DataError
from poolconv.formats.opening import open_grid
from poolconv.formats.outputs import Outputs
from poolconv.formats.registry import format_for
from poolconv.formats.sidecars import crs
from poolconv.job import Job
from poolconv.model.metadata import Position
from poolconv.model.placement import Geo
from poolconv.pipeline import parse
from poolconv.settings import Settings

rasterio = pytest.importorskip("rasterio")
Affine, CRS = rasterio.Affine, rasterio.CRS

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

PLACE = Affine(30, 0, 500000, 0, -30, 4000000)
HALVED = Affine(60, 0, 500000, 0, -60, 4000000)
WORLD = "30\n0\n0\n-30\n500015\n3999985\n"
VALUES = np.arange(48, dtype="u1").reshape(6, 8)
ALBERS = "+proj=aea +lat_0=23 +lon_0=-95 +lat_1=29 +lat_2=45 +datum=WGS84 +units=m"


def write(source, target, stages="", overwrite=False):
    job = Job(parse([(word, "") for word in stages.split()]), Settings())
    with Outputs(overwrite) as outputs, job.open(source) as given:
        notes = outputs.write_grid(job.result(given), target, format_for(target, None), job.save)
    return " ".join(note.text for note in notes)


def by_gdal(path, driver="GTiff", system="EPSG:32633", place=PLACE, **options):
    Path(path).parent.mkdir(exist_ok=True)
    with rasterio.open(path, "w", driver, 8, 6, 1, system, place, "uint8", **options) as file:
        file.write(VALUES, 1)


def picture(path, world=None):
    Path(path).parent.mkdir(exist_ok=True)
    Image.fromarray(VALUES).save(path)
    if world:
        Path(world).write_text(WORLD)


def seen_by_gdal(path):
    with rasterio.open(path) as file:
        return file.transform, file.crs and (file.crs.to_epsg() or file.crs.to_proj4())


def contents(folder="."):
    return {name: Path(folder, name).read_bytes() for name in names_in(folder) if ".poolconv-resume" not in name}


@pytest.mark.parametrize(
    "names",
    [
        *["a.tif a.tfw", "a.tiff a.tiffw", "a.TIF a.TFW", "a.png a.pgw", "a.png a.wld", "a.png a.PNGW"],
        *["a.jpg a.jgw", "a.jpeg a.jpw", "a.gif a.gfw", "a.bmp a.bpw", "a.pgm a.wld", "a.b.png a.b.pgw"],
    ],
)
def test_world_files_are_found_where_gdal_finds_them(names):
    path, world = names.split()
    picture(path, world)
    assert seen_by_gdal(path)[0] == PLACE
    write(path, "out.tif", "maxpool:2")
    assert seen_by_gdal("out.tif") == (HALVED, None) and len(names_in()) == 3


@pytest.mark.parametrize(
    "data",
    [
        WORLD.replace("\n", "\r\n").encode() + b"\x1a",
        WORLD.encode("utf-8-sig"),
        WORLD.encode("utf-16"),
        b"  30,0\n\n0,0\n0,0\n-3,0e1\n500015,0\n3999985,0",
    ],
)
def test_world_files_as_people_save_them(data):
    picture("a.png")
    Path("a.pgw").write_bytes(data)
    write("a.png", "out.tif")
    assert seen_by_gdal("out.tif")[0] == PLACE


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.pgw", "30\n0\n0\n-30\n5\n"),
        ("a.pgw", WORLD.replace("-30", "nan")),
        ("a.pgw", WORLD.replace("-30", "0")),
        ("a.png.aux.xml", "<PAMDataset><SRS>"),
        ("a.png.aux.xml", "<PAMDataset><GeoTransform>1, 2</GeoTransform></PAMDataset>"),
    ],
)
def test_a_damaged_sidecar_is_named(name, text):
    picture("a.png")
    Path(name).write_text(text)
    with pytest.raises(DataError, match=name):
        write("a.png", "out.tif")


def test_sources_rank_as_in_gdal():
    by_gdal("a.tif", place=HALVED)
    Path("a.tfw").write_text(WORLD)
    Path("a.prj").write_text(CRS.from_epsg(4326).to_wkt())
    for aux in ("", "<SRS>EPSG:2154</SRS>", "<GeoTransform>7, 2, 0, 9, 0, -2</GeoTransform>"):
        Path("a.tif.aux.xml").write_text(f"<PAMDataset>{aux}</PAMDataset>")
        write("a.tif", "out.tif", overwrite=True)
        assert seen_by_gdal("out.tif") == seen_by_gdal("a.tif")


def test_what_an_aux_file_says_about_the_values():
    picture("a.bmp")
    band = "<NoDataValue>9.00000000000000E+00</NoDataValue><Scale>2</Scale><Description>red &amp; near</Description>"
    band += "<CategoryNames><Category>sea</Category></CategoryNames>"
    Path("a.bmp.aux.xml").write_text(f'<PAMDataset><PAMRasterBand band="1">{band}</PAMRasterBand></PAMDataset>')
    assert "class names" in write("a.bmp", "out.tif")
    with rasterio.open("a.bmp") as given, rasterio.open("out.tif") as made:
        assert made.scales == given.scales == (2,)
        with open_grid("a.bmp", Settings()) as grid:
            assert grid.meta.names.channels == given.descriptions == ("red & near",)
        assert made.read_masks(1).tolist() == given.read_masks(1).tolist() and not made.read_masks(1).all()


def test_a_point_list_takes_its_system_from_beside_it():
    by_gdal("in.tif")
    write("in.tif", "out.xyz", "maxpool:2")
    write("out.xyz", "back.tif")
    assert seen_by_gdal("out.xyz") == seen_by_gdal("back.tif") == (HALVED, 32633)


@pytest.mark.parametrize("source", ["tif GTiff", "png PNG", "asc AAIGrid"])
@pytest.mark.parametrize("extension", ["tif", "png", "jpg", "gif", "bmp", "pgm", "webp", "avif", "asc", "asc.gz"])
def test_position_and_system_reach_every_format(source, extension):
    name, driver = source.split()
    by_gdal(f"in.{name}", driver)
    notes = write(f"in.{name}", f"out.{extension}", "maxpool:2")
    assert "position" not in notes and "coordinate" not in notes
    if extension not in ("avif", "asc.gz"):  # which GDAL does not open as they are
        assert seen_by_gdal(f"out.{extension}") == (HALVED, 32633)
    write(f"out.{extension}", "back.tif")
    assert seen_by_gdal("back.tif") == (HALVED, 32633)


@pytest.mark.skipif(not shutil.which("gdalinfo"), reason="GDAL's commands are absent")
def test_gdals_own_command_agrees():
    by_gdal("in.tif", system="EPSG:2154")
    run("in.tif", "maxpool:2", "-o", "out.png")
    said = subprocess.check_output(["gdalinfo", "out.png"], text=True)
    assert "Lambert-93" in said and "Origin = (500000.0" in said and "Pixel Size = (60.0" in said


def test_a_rotated_position_follows_a_crop():
    place = Affine(3, 1, 100, 2, -4, 200)
    by_gdal("in.png", "PNG", None, place)
    write("in.png", "out.jpg", "crop:top=1:left=2 maxpool:2")
    assert seen_by_gdal("out.jpg")[0] == Affine(6, 2, 107, 4, -8, 200)
    write("out.jpg", "back.tif")
    assert seen_by_gdal("back.tif")[0] == seen_by_gdal("out.jpg")[0]


def test_a_tiff_holds_a_coded_system_itself_and_any_other_beside_it():
    by_gdal("coded.png", "PNG", "EPSG:2154")
    by_gdal("own.asc", "AAIGrid", ALBERS)
    write("coded.png", "a.tif")
    write("own.asc", "b.tif")
    assert seen_by_gdal("a.tif")[1] == 2154 and not os.path.exists("a.tif.aux.xml")
    assert seen_by_gdal("b.tif") == seen_by_gdal("own.asc") and "aea" in seen_by_gdal("b.tif")[1]


def test_every_system_that_is_spelled_out_is_the_one_of_its_code():
    texts = {code: crs.for_prj(Position(Geo(*[1] * 6), wkt=f"EPSG:{code}")) for code in range(3800, 33000)}
    known = {code: text for code, text in texts.items() if text}
    assert len(known) == 1 + 4 + 120 + 23 + 22 + 10
    for code, text in known.items():
        assert CRS.from_wkt(text).to_wkt(version="WKT1_ESRI") == CRS.from_epsg(code).to_wkt(version="WKT1_ESRI")


def test_an_arc_info_prj():
    by_gdal("a.asc", "AAIGrid")
    Path("a.prj").write_text(
        "Projection    UTM\nZone 12\nDatum NAD83\nZunits NO\nUnits METERS\nXshift 0.0000\nParameters\n"
    )
    for name in ("b.asc", "c.png", "d.tif"):
        write("a.asc", name)
        assert seen_by_gdal(name) == seen_by_gdal("a.asc") == (PLACE, 26912)


@pytest.mark.parametrize(("system", "target"), [(ALBERS, "out.png"), ("EPSG:2154", "out.asc")])
def test_a_system_that_cannot_be_carried_is_named(system, target):
    by_gdal("in.tif", system=system)
    assert "coordinate system was dropped" in write("in.tif", target)
    assert seen_by_gdal(target) == (PLACE, None)


def test_old_sidecars_never_misplace_a_new_file():
    by_gdal("in.tif")
    picture("plain.png")
    for target in ("out.pgm", "out.png", "out.webp"):
        write("in.tif", target)
        write("plain.png", target, overwrite=True)
    write("in.tif", "out.asc")
    write("plain.png", "out.asc", overwrite=True)
    assert names_in() == ["in.tif", "out.asc", "out.pgm", "out.png", "out.webp", "plain.png"]
    Path("new.tif.aux.xml").write_text("<PAMDataset><GeoTransform>7, 2, 0, 9, 0, -2</GeoTransform></PAMDataset>")
    assert "new.tif.aux.xml" in run("in.tif", "-o", "new.tif", status=1).err and not os.path.exists("new.tif")
    run("in.tif", "-o", "new.tif", "-f")
    assert seen_by_gdal("new.tif") == (PLACE, 32633)


def test_a_viewers_statistics_are_no_obstacle_and_go_with_their_file():
    picture("a.png")
    Path("b.png.aux.xml").write_text('<PAMDataset><PAMRasterBand band="1"><Metadata/></PAMRasterBand></PAMDataset>')
    write("a.png", "b.png")
    assert os.path.exists("b.png.aux.xml")
    write("a.png", "b.png", overwrite=True)
    assert not os.path.exists("b.png.aux.xml")


def test_a_sidecar_needs_f_and_never_replaces_an_input_or_another_files():
    picture("a.jpg", "a.jgw")
    picture("b.png", "b.wld")
    by_gdal("c.tif")
    Path("d.pgw").write_text("precious")
    Path("e.shp").touch()
    Path("e.prj").write_text("the shapes' own")
    before = contents()
    for args, mention in [
        (["a.jpg", "maxpool", "-o", "a.jpeg", "-f"], "a.jgw"),
        (["a.jpg", "--to", "dat", "-o", "a.jgw", "-f"], "input"),
        (["b.png", "flip", "-o", "b.bmp", "-f"], "b.wld"),
        (["c.tif", "-o", "d.png"], "-f"),
        (["c.tif", "-o", "e.asc", "-f"], "e.shp"),
    ]:
        assert mention in run(*args, status=1).err and contents() == before


def test_results_may_share_their_inputs_stem():
    by_gdal("a.asc", "AAIGrid")
    before = contents()
    for name in ("a.png", "a.tif", "a.pgm", "a.png"):
        run("a.asc", "maxpool:2", "-o", name, "-f")
        assert seen_by_gdal(name) == (HALVED, 32633)
    assert contents().items() >= before.items()


def test_a_failure_leaves_the_old_file_with_its_old_sidecars():
    by_gdal("in.tif")
    write("in.tif", "out.png")
    before, replace = contents(), os.replace
    run("in.tif", "resize:width=900", "-o", "out.png", "-f", status=1, limits={"FSIZE": 300})

    def all_but_the_picture(old, new):
        if new == "out.png":
            raise PermissionError(1, "Operation not permitted")
        replace(old, new)

    with mock.patch("os.replace", all_but_the_picture), pytest.raises(DataError, match="not permitted"):
        write("in.tif", "out.png", "maxpool:2", overwrite=True)
    assert contents() == before


def test_a_name_too_long_for_its_sidecar_leaves_nothing():
    by_gdal("in.tif")
    with pytest.raises(DataError, match="cannot be made"):
        write("in.tif", "x" * 250 + ".png")
    assert names_in() == ["in.tif"]


def test_one_sidecar_among_many_files_is_found():
    for number in range(40):
        picture(f"in/{number}.png")
    run("in", "-o", "out")
    Path("in/7.PGW").write_text(WORLD)
    assert "1 done, 39 skipped" in run("in", "-o", "out", "--resume").err and seen_by_gdal("out/7.png")[0] == PLACE


def test_a_folder_resumes_by_its_sidecars_too():
    picture("in/a.png", "in/a.pgw")
    picture("in/b.png")
    by_gdal("in/c.png", "PNG")
    command = ["in", "maxpool:2", "-o", "out", "--resume", "-j", "2"]
    assert "3 done" in run(*command).err
    assert list(contents("out")) == ["a.pgw", "a.png", "b.png", "c.pgw", "c.png", "c.png.aux.xml"]
    assert seen_by_gdal("out/c.png") == (HALVED, 32633)
    os.remove("out/c.png.aux.xml")
    os.rename("in/a.pgw", "in/b.pgw")
    assert "3 done" in run(*command).err
    assert list(contents("out")) == ["a.png", "b.pgw", "b.png", "c.pgw", "c.png", "c.png.aux.xml"]
    os.remove("out/c.png")
    assert "1 done, 2 skipped" in run(*command).err
    Path("out/b.pgw").write_text(WORLD)
    assert "out/b.pgw" in run(*command, status=1).err and Path("out/b.pgw").read_text() == WORLD


def test_a_folders_sidecars_are_checked_before_any_work():
    for name in ("in/a.png", "in/b.jpg", "in/b.jpeg"):
        picture(name)
    run("in", "-o", "unplaced")
    Path("in/b.jgw").write_text(WORLD)
    assert "out/b.jgw" in run("in", "-o", "out", "-f", status=1).err
    os.remove("in/b.jpeg")
    assert "out/b.jgw" in run("in", "-o", "out", "--report", "out/b.jgw", status=1).err and not os.path.exists("out")
    os.mkdir("out")
    Path("out/b.jgw").write_text("precious")
    assert "-f" in run("in", "-o", "out", status=1).err and names_in("out") == ["b.jgw"]
