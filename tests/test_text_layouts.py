"""Blocks, point lists, and the files of other programs."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import SAMPLES, assert_same, convert, names_in, read_text, run

import poolconv
from poolconv import DataError

nan = np.nan
STEPS = np.arange(1, 19).reshape(3, 3, 2) ** 2


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is absent")


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def rows(block):
    return "".join(" ".join(map(str, row)) + "\n" for row in block)


@pytest.mark.parametrize("between", ["\n", "\n\n", "\n# step\n", "\n t = 0.5 s\n", "\n*****\nnext step\n\n"])
@pytest.mark.parametrize("repeat", [1, 400])
def test_blocks(between, repeat):
    steps = np.tile(STEPS, (1, repeat, 1))
    text = between.join(map(rows, steps))
    with pytest.raises(DataError, match=r"(?s)line \d+.*--read blocks.*--read matrix"):
        read_text(text)
    assert_same(read_text(text, read="blocks"), steps[:, None])
    assert_same(read_text(text, read="matrix"), steps.reshape(-1, 2))


def test_any_line_with_a_word_is_a_title_between_blocks():
    text = "".join(f"step {index}\n{rows(block)}" for index, block in enumerate(STEPS))
    with pytest.raises(DataError, match="--read blocks"):
        read_text(text)
    assert_same(read_text(text, read="blocks"), STEPS[:, None])


def test_blocks_of_wrapped_rows():
    assert_same(read_text("1 2 3\n4\n\n5 6 7\n8\n", read="blocks", shape="2x2")[:, 0], np.arange(1, 9).reshape(2, 2, 2))


def test_an_unfinished_last_block():
    text = "\n".join(map(rows, [*STEPS, STEPS[0, :1]]))
    with pytest.raises(DataError, match="line 5 begins the second of 4"):
        read_text(text)
    with pytest.raises(DataError, match=r"(?s)line 13: block 4 has 1 row.*--frame 1-3"):
        read_text(text, read="blocks")
    assert_same(read_text(text, read="blocks", frame="1-3"), STEPS[:, None])


@pytest.mark.parametrize(
    "text", ["1 2\n\n3 4\n\n5 6\n\n7 8\n", "1 2\n\n3 4\n5 6\n\n7 8\n", "1 2\n3 4\n# more\n5 6\n7 8\n\n\n"]
)
def test_stray_gaps_make_no_blocks(text):
    assert_same(read_text(text), np.arange(1, 9).reshape(4, 2))


def test_points_in_any_order_with_channels():
    points = [[x, y, x + 10 * y, -x] for x in (0.1, 0.2, 0.1 + 0.2) for y in (5, 7, 9)]
    text = rows(np.random.default_rng(0).permutation(points)).replace("0.30000000000000004 5", "0.3 5")
    with pytest.raises(DataError, match=r"(?s)lattice.*--read xyz"):
        read_text(text)
    values = read_text(text, read="xyz")
    np.testing.assert_allclose(values[0], [[90.1, 90.2, 90.3], [70.1, 70.2, 70.3], [50.1, 50.2, 50.3]])
    assert values.shape == (2, 3, 3)
    convert("grid.dat", "out.xyz", "channel:1", read="xyz")
    assert Path("out.xyz").read_text().startswith("0.1 9 90.1\n0.2 9 90.2\n0.3 9 90.3\n\n0.1 7 ")


@pytest.mark.parametrize(
    ("xs", "expected", "note"),
    [
        ([0, 1, 3], [1, 2, nan, 3], "3 of its lattice's 4"),
        ([0.33, 0.67, 1], [1, 2, 3], None),
        ([1, 10, 100], [1, 2, 3], "unevenly"),
        ([1, 2, 4, 8], [1, 2, 3, 4], "unevenly"),
    ],
)
def test_spacing_of_points(xs, expected, note):
    Path("a.xyz").write_text(rows([x, 0, value] for value, x in enumerate(xs, 1)))
    notes = convert("a.xyz", "b.xyz")
    assert_same(poolconv.read("a.xyz"), [expected])
    assert note in notes[0] if note else not notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# c\n0 0 1\n1 0 2\n\n0 0 3\n", "line 5.*repeated from line 2"),
        ("0 0 1\n1 0 2\n\n\n0 1 3\n1 1 4\n\n\n0 1 5\n", "line 9.*repeated from line 5"),
        ("0 0 1\n1 0 2\n2 0 3\n\n\n2 0 4\n3 0 5\n4 0 6\n", "line 6.*repeated from line 3"),
        ("0 0 1\n1 0 2\n\n\n0 0 3\n0 0 4\n", "line 6.*repeated from line 5"),
        ("0 0 1\nnan 0 2\n", "line 2"),
        ("0 0\n", "x, y and a value"),
        (rows(np.random.default_rng(0).random((50, 3))), "scattered"),
        (rows([x, x, 1] for x in (0, 1, 2, 3, 10**9)), "--max-cells"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_bad_points(text, message):
    with pytest.raises(DataError, match=message):
        read_text(text, read="xyz")


@pytest.mark.parametrize("between", ["\n\n", "\n# next step\n", "\n t = 0.5 s\n"])
def test_data_sets_of_points_are_frames(between):
    text = between.join(f"0 0 {t}\n1 0 2\n\n0 1 3\n1 1 4\n" for t in (7, 8))
    assert_same(read_text(text, read="xyz"), [[[[3, 4], [7, 2]]], [[[3, 4], [8, 2]]]])


def test_a_point_list_in_a_folder_stays_one():
    Path("in").mkdir()
    Path("in/a.dat").write_text("0 0 5\n0 1 6\n\n1 0 7\n1 1 8\n")
    run("in", "--read", "xyz", "maxpool:2", "-o", "out/")
    [name] = [name for name in names_in("out") if not name.startswith(".")]
    assert Path("out", name).read_text() == "0.5 0.5 8\n"


FORTRAN = """program grid
double precision :: x(3, 3)
read (*, *) x
do i = 1, 3
  write (*, {}) x(:, i)
end do
end program
"""
FULL = [[-101.5, -102, -103], [0.5, 1234.5, -2], [1, 2, 3]]


@needs("gfortran")
@pytest.mark.parametrize(
    ("format", "values", "expected"),
    [
        ("*", [[1.5e-102, -2, 3]] * 3, None),
        ("'(3F8.3)'", FULL, None),
        (
            "'(3F8.3)'",
            [[1e9] * 3, [-101, 1e9, 1e9], [nan, -101, np.inf]],
            [[nan] * 3, [-101, nan, nan], [nan, -101, np.inf]],
        ),
        ("'(3E12.5)'", [[-1.25e-102, -3.5e150, -1], *FULL[:2]], None),
        ("'(3D12.5)'", FULL, None),
    ],
)
def test_gfortran(format, values, expected):
    Path("grid.f90").write_text(FORTRAN.format(format))
    output_of("gfortran", "grid.f90", "-o", "grid")
    text = subprocess.run("./grid", input=rows(values), capture_output=True, text=True, check=True).stdout
    assert_same(read_text(text), expected or values)


@needs("gnuplot")
def test_gnuplot_tables():
    def table(plot):
        return output_of("gnuplot", "-e", f"set samples 3; set isosamples 3; set table; {plot}")

    surface = table("splot [0:2][0:2] x + 10 * y")
    with pytest.raises(DataError, match="--read xyz"):
        read_text(surface)
    assert_same(read_text(surface, read="xyz"), [[20, 21, 22], [10, 11, 12], [0, 1, 2]])
    curves = table("plot [0:2] x, 1 / (x - 1)")
    with pytest.raises(DataError, match="--read blocks"):
        read_text(curves)
    assert_same(read_text(curves, read="blocks")[:, 0, :, 1], [[0, 1, 2], [-1, nan, 1]])


def test_a_nonuniform_matrix_is_named():
    Path("a.dat").write_text("3 10 20 40\n1 1 2 3\n2 4 5 6\n")
    assert "--skip-rows 1 --skip-cols 1" in convert("a.dat", "b.dat")[0]
    assert_same(poolconv.read("a.dat", skip_rows=1, skip_cols=1), [[1, 2, 3], [4, 5, 6]])


@pytest.mark.parametrize(
    "options", [{}, {"sep": "\t"}, {"sep": ";", "decimal": ","}, {"index": False, "header": False}]
)
def test_pandas(options):
    pandas = pytest.importorskip("pandas")
    values = [[1.5, nan, 2.0], [nan, nan, nan], [1e-9, 4.0, nan]]
    pandas.DataFrame(values).to_csv("a.csv", **options)
    assert_same(poolconv.read("a.csv"), values)
    pandas.DataFrame(values).to_csv("a.csv", index=False)
    with pytest.raises(DataError, match=r"(?s)line 1.*--skip-rows 1.*--skip-rows 0"):
        poolconv.read("a.csv")


@pytest.mark.parametrize("show", [str, repr])
@pytest.mark.parametrize("shape", [(2, 40), (2, 3, 2), (2, 1, 2, 2)])
def test_numpy_printed(show, shape):
    values = np.arange(np.prod(shape), dtype="f4").reshape(shape) / 4 - 1
    values.flat[1:3] = nan, -np.inf
    assert_same(read_text(show(values)), values)
    with pytest.raises(DataError, match="cut short"):
        read_text(show(np.zeros((99, 99))))


POINT_LISTS = [[[1, 2, 3], [4, 5, 6]], [[nan, 2.5, 3], [4, 5, 6]], [[nan, nan, nan], [4, 5, 6]]]


@needs("gnuplot")
@pytest.mark.parametrize("values", POINT_LISTS)
def test_gnuplot_reads_our_points(values):
    poolconv.write("a.xyz", values)
    using = "using 1:2:3" if Path("a.xyz").read_text().startswith("x y z") else ""
    lines = output_of("gnuplot", "-e", f"set table; splot 'a.xyz' {using}").splitlines()
    found = {tuple(map(float, line.split()[:3])) for line in lines if line.endswith(" i")}
    assert found == {(x + 0.5, 1.5 - y, z) for (y, x), z in np.ndenumerate(values) if z == z}


@pytest.mark.parametrize("values", POINT_LISTS)
def test_gdal_reads_our_points(values):
    rasterio = pytest.importorskip("rasterio")
    poolconv.write("a.xyz", values)
    with rasterio.open("a.xyz") as file:
        assert_same(file.read(1, masked=True).astype(float).filled(nan), values)
        assert tuple(file.bounds) == (0, 0, 3, 2)
    assert_same(poolconv.read("a.xyz"), values)


@pytest.mark.parametrize(("driver", "name"), [("GSAG", "a.grd"), ("AAIGrid", "a.asc")])
def test_a_map_keeps_its_place_as_points(driver, name):
    rasterio = pytest.importorskip("rasterio")
    pytest.importorskip("rasterio.shutil").copy(SAMPLES / "terrain.asc", name, driver)
    convert(name, "b.xyz")
    with rasterio.open(SAMPLES / "terrain.asc") as source, rasterio.open("b.xyz") as result:
        assert result.transform == source.transform
        assert_same(*(file.read(1, masked=True).astype(float).filled(nan) for file in (source, result)))


@pytest.mark.parametrize("value", [3_000_000_000, 3_000_000_001, -3_000_000_001, 2**53 + 1])
def test_large_whole_numbers_in_an_esri_grid(value):
    poolconv.write("a.asc", np.array([[value, 1]]))
    assert poolconv.read("a.asc").tolist() == [[value, 1]]
    with pytest.importorskip("rasterio").open("a.asc") as file:
        assert file.read(1).tolist() == [[float(value), 1]]
