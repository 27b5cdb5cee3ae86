"""Text grids and JSON."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import CORPUS, SAMPLES, assert_same, convert, needs_corpus, peak_memory, random_values, read_text, run
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import poolconv
from poolconv import DataError, PoolconvError

nan = np.nan
CLEAN = [[1.5, -2, 30], [4, 5.25, 6]]
SPELLINGS = {
    "spaces": "  1.5   -2  30 \n  4  5.25   6\n",
    "tabs": "1.5\t-2\t30\n4\t5.25\t6",
    "lined up with tabs": "\t1.5\t\t-2\t30\n\t4\t\t5.25\t6\n",
    "tabs and spaces": "1.5 -2\t30\n4\t5.25 6\t\n",
    "commas and spaces": "1.5, -2, 30\r\n4, 5.25, 6\r\n",
    "commas and tabs": "1.5,\t-2,\t30\r4,\t5.25,\t6\r",
    "trailing separator": "a,b,c\n1.5,-2,30,\n4,5.25,6,\n",
    "decimal commas in tabs": "1,5\t-2\t30\n4\t5,25\t6\n",
    "excel": "\ufeffsep=;\nRun 7;;\n;;\nleft;mid;right\n1,5;-2;30\n;;\n4;5,25;6\n;;\n;;\n",
    "rows as in source code": "1.5 -2 30;\n4 5.25 6;\n",
    "quoted": '"a","b","c"\n"1.5","-2","30"\n"4","5.25","6"\n',
    "comments": "% matlab\n! fortran\n1.5 -2 30 # first\n\n  # 7 8 9\n4 5.25 6 % last\n",
    "odd numerals": "+1.5 \N{MINUS SIGN}2. 3D1\n.4d+01 525E-002 006\n",
    "title as wide as the data but one": "My data\n1.5 -2 30\n4 5.25 6\n",
    "title with a comma": "Run 7, sample B\n1.5,-2,30\n4,5.25,6\n",
    "bracketed title": "[Data]\nBMI 2020 survey wave\nP1 P2 P3\n1.5 -2 30\n4 5.25 6\n",
    "settings above": "width=3\nheight: 2\ndate 2020-01-02\n1.5 -2 30\n4 5.25 6\n",
    "units": "a,b,c\n,kg,m\n1.5,-2,30\n4,5.25,6\n",
    "row names": "a 1.5 -2 30\nb 4 5.25 6\n",
    "named rows and columns": 'Survey 2020\nsite,a,b,c\n"North, upper",1.5,-2,30\nSouth #2,4,5.25,6\n',
    "named rows and numbered columns": "id,2019,2020,2021\nx,1.5,-2,30\ny,4,5.25,6\n",
    "dates": "2020-01-01;1,5;-2;30\n2020-01-02;4;5,25;6\n",
    "pandas": ",a,b,c\n10,1.5,-2,30\n20,4,5.25,6\n",
    "pandas without names": "\t0\t1\t2\n0\t1.5\t-2\t30\n1\t4\t5.25\t6\n",
    "pandas printed": "     aa    bb  cc\n0  1.5 -2.00  30\n1  4.0  5.25   6\n",
    "R table": '"V1" "V2" "V3"\n"7" 1.5 -2 30\n"9" 4 5.25 6\n',
    "R table unquoted": "V1 V2 V3\n1 1.5 -2 30\n2 4 5.25 6\n",
    "R table with tabs": "left\tmid\tright\n7\t1.5\t-2\t30\n9\t4\t5.25\t6\n",
    "R csv": '"","1","2","3"\n"1",1.5,-2,30\n"2",4,5.25,6\n',
    "rownames": "rownames,a,b,c\n1,1.5,-2,30\nx,4,5.25,6\n",
    "imagej": " \tArea\tMean\tMax\n1\t1.5\t-2\t30\n2\t4\t5.25\t6\n",
    "dates with times": "when,a,b,c\n2020-01-01 12:00:00+01:00,1.5,-2,30\n2020-01-02 12:00:00+01:00,4,5.25,6\n",
    "units in the header": "400nm 500nm 600nm\n1.5 -2 30\n4 5.25 6\n",
    "labels under a header": "age,0-4,5-9,10+\n65+,1.5,-2,30\n<1,4,5.25,6\n",
    "bins that could be touching fields": "bin a b c\n1.5-2.5 1.5 -2 30\n2.5-3.5 4 5.25 6\n",
    "a bin among words": "low 1.5 -2 30\n1.5-2.5 4 5.25 6\n",
    "Namibia": "code,a,b,c\nNA,1.5,-2,30\nUS,4,5.25,6\n",
    "padded title above names": "Run 7,,,\nn,1.5,-2,30\ns,4,5.25,6\n",
    "padded title above dates": "Results;;;\n2020-01-01;1,5;-2;30\n2020-01-02;4;5,25;6\n",
    "Namibia below numbered columns": "Survey,,,\nid,2019,2020,2021\nUS,1.5,-2,30\nNA,4,5.25,6\n",
    "names with spaces between tabs": "North end\t1.5\t-2\t30\nSouth end\t4\t5.25\t6\n",
    "indented names": "\ta\t1.5\t-2\t30\n\tb\t4\t5.25\t6\n",
    "banners": "*********\n1.5 -2 30\n*********\n4 5.25 6\n*********\n",
    "double spaced": "1.5 -2 30\r\r\n4 5.25 6\r\r\n",
    "R printed": "     [,1] [,2] [,3]\n[1,]  1.5   -2   30\n[2,]    4 5.25    6\n",
    "numpy repr": "array([[ 1.5 , -2.  , 30.  ],\n       [ 4.  ,  5.25,  6.  ]], dtype=float32)\n",
    "torch": "tensor([[ 1.5000, -2.0000, 30.0000],\n        [ 4.0000,  5.2500,  6.0000]], grad_fn=<AddBackward0>)\n",
    "mathematica": "{{1.5, -2, 30}, {4, 5.25, 6}}",
    "matlab": "A = [1.5, -2, 30;\n     4, 5.25, 6];\n",
    "a list on each line": "[1.5, -2, 30]\n[4, 5.25, 6]\n",
    "utf-16": "1.5\t-2\t30\r\n4\t5.25\t6\r\n".encode("utf-16"),
    "latin-1 comment": "# 5 µm, 20 °C\n1.5 -2 30\n4 5.25 6\n".encode("latin-1"),
    "json": "\ufeff [[1.5, -2, 30],\r\n [4, 5.25, 6]]",
    "json object in utf-16": '{"data": [[1.5, -2, 30], ["4", 5.25, 6]]}'.encode("utf-16"),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_as_people_save_them(name):
    assert_same(read_text(SPELLINGS[name]), CLEAN)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("Run 7\nrow 1 2\n", {}, [[1, 2]]),
        ("My long run\n2020-01-01\t1.5\tNA\n", {}, [[1.5, nan]]),
        ("My run\n\nrow;1\n", {}, [[1]]),
        ("1,,3\n4,5,\n", {}, [[1, nan, 3], [4, 5, nan]]),
        ("1\t\t3\n#N/A\tn/a\t6\n", {}, [[1, nan, 3], [nan, nan, 6]]),
        ("1,\n,\n3,4\n", {}, [[1, nan], [nan, nan], [3, 4]]),
        (",\n1,\n3,4\n", {}, [[nan, nan], [1, nan], [3, 4]]),
        ("a,b\n,2\n3,4\n", {}, [[nan, 2], [3, 4]]),
        (",7,8\n4,,6\n", {}, [[nan, 7, 8], [4, nan, 6]]),
        (",7,8\n4,5,6\n", {"skip_cols": 0}, [[nan, 7, 8], [4, 5, 6]]),
        (",7,8\n4,5,6\n", {"skip_rows": 1, "skip_cols": 1}, [[5, 6]]),
        ("1,5 2,5\n", {"decimal_comma": True}, [[1.5, 2.5]]),
        ("1,5\n2,5\n", {"decimal_comma": True}, [[1.5], [2.5]]),
        ('"1,5","2,5"\n', {"decimal_comma": True}, [[1.5, 2.5]]),
        ("2 3\n1 2 3\n4 5 6\n", {"skip_rows": 1}, [[1, 2, 3], [4, 5, 6]]),
        ("north east 1 2\nsouth west 3 4\n", {"skip_cols": 2}, [[1, 2], [3, 4]]),
        ("1 2\n3\n4 5\n6\n", {"shape": "2x3"}, [[1, 2, 3], [4, 5, 6]]),
        ("1 2\n\n\n3 4\n# channel 2\n5 6\n", {}, [[1, 2], [3, 4], [5, 6]]),
        ("Survey\nncols 2\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 1\nnodata_value -1\n-1 2", {}, [[nan, 2]]),
        ('v\n""\n1\n""\n2\n', {}, [[nan], [1], [nan], [2]]),
        ("7", {}, [[7]]),
        (" t = 0.1\n 1 5 6 7\n 2 8 9 9\n", {}, [[1, 5, 6, 7], [2, 8, 9, 9]]),
        ("Sample;A12\n3;1;2\n3;4;5\n", {}, [[3, 1, 2], [3, 4, 5]]),
        ("Run 7\n2020-01-01\t2.5\n2020-01-02\t-7\n", {}, [[2.5], [-7]]),
        ("1.#QNAN -1.#IND00 1.#INF -1.#INF00e+000 nan(snan)\n", {}, [[nan, nan, np.inf, -np.inf, nan]]),
        ("#####,#REF!\n#NUM!,2\n", {}, [[nan, nan], [nan, 2]]),
        ("2*7,1\n1,2*0.5\n", {}, [[7, 7, 1], [1, 0.5, 0.5]]),
        ("a b\n-101.000-102.000 1.000\n-103.000-104.000 2.000\n", {}, [[-101, -102, 1], [-103, -104, 2]]),
        (" 0.10000E+01-0.20000E+01\n 0.20000E+01-0.30000E+01\n", {"skip_cols": 1}, [[-2], [-3]]),
        ("1.5-2.5 1 2\n2.5-3.5 3 4\n", {"skip_cols": 1}, [[1, 2], [3, 4]]),
        ("n,,\ns,3,4\n", {"skip_cols": 1}, [[nan, nan], [3, 4]]),
        ("a,b,c\n1,2,\n3,4,\n", {}, [[1, 2, nan], [3, 4, nan]]),
        ("0,1,2\n0.5,1.5,2.0\n", {"skip_rows": 0}, [[0, 1, 2], [0.5, 1.5, 2]]),
        ("0,1,2\n0.5,1.5,2\n", {}, [[0, 1, 2], [0.5, 1.5, 2]]),
        ("[[[1 2]]\n\n [[3 4]]]\n", {"layout": "nhw"}, [[[1, 2]], [[3, 4]]]),
        ("inf -Inf NaN\n", {}, [[np.inf, -np.inf, nan]]),
        ('[[null, NaN, "-Infinity"]]', {}, [[nan, nan, -np.inf]]),
        ("NCOLS 2\nNROWS 2\nXLLCENTER 0\nYLLCENTER 0\nCELLSIZE 0,5\n1,5 2 3\n4\n", {}, [[1.5, 2], [3, 4]]),
    ],
)
def test_reads(text, options, expected):
    assert_same(read_text(text, **options), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2\n3 4\nTotal 6\n", "line 3.*Total"),
        ("1O 2 3\n4 5 6\n", "line 1.*1O"),
        ("x y z\n1 2 3O\n4 5 6\n", "line 2.*3O"),
        ("a,b,note\n1,2,fine\n", "line 2.*fine"),
        ("Run 7\n", "line 1"),
        ("1 2\n1_0 4\n", "line 2.*1_0"),
        ("5% 2\n6% 4\n", "5%"),
        ("1;2,5\n1.234;3\n", "line 1.*comma.*line 2.*point"),
        ('1,"1,234.5"\n', "line 1"),
        ("2 3\n1 2 3\n", "(?s)line 2.*--skip-rows"),
        (",7,8\n4,5,6\n", "(?s)line 1.*--skip-cols"),
        ("Test data\n1 5 6\n2 7 8\n", "(?s)line 1.*--skip-cols"),
        ("a 1 2\nb 3 4 5\nc 6 7 8\n", "line 2"),
        ("1e999\n", "line 1.*too large"),
        ("9007199254740993 0.5\n", "9007199254740993"),
        ("# channel 1 of 2\n1 2\n", "1 of its 2"),
        ("# channel 2 of 2\n1\n# channel 1 of 2\n1\n", "line 1.*order"),
        ("# channel 1 of 2\n1\n2\n# channel 2 of 2\n1\n", "line 4"),
        ("ncols 2\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 1\n1 2 3\n", "3 numbers.*4"),
        ("ncols 2\nnrows 1\n1 2\n", "cellsize"),
        ("[[1, 2], [3]]", r"data\[1\]"),
        ('[[1, "x"]]', r"data\[0\]\[1\]"),
        ("[1, 2]", "2 to 4"),
        ("[[]]", "no cells"),
        ("[[1, 2],", "line 1"),
        ('{"shape": [2, 2], "data": [[1, 2]]}', "shape"),
        ("[" * 100_000, "nested"),
        ("", "empty"),
        ("a\tb\tc\n1\t2\n\t3\t4\n", "line 3"),
        ("7\t1/9\n11\t12\t13\n", "line 1"),
        ("site,a,b\nn,1,oops\ns,3,4\nt,5,6\n", "line 2: 'oops'"),
        ("site,a,b\nn,<0.1,<0.1\ns,3,4\nt,5,6\n", "(?s)line 2: '<0.1'.*notation.*--skip-rows 2"),
        ("Title\nRun 7\n", "line 2: 'Run'"),
        ("1/9 1 2\n1/8 3 4\n", "(?s)line 1: '1/9'.*--skip-cols 1"),
        ("1.5*^-7 2\n3 4\n", "line 1.*notation"),
        ("1.234.567 1\n2 3\n", "line 1.*thousands"),
        ("0.23*** 1\n2 3\n", "line 1"),
        ("1.5-2.5,1\n2,3\n", "line 1"),
        ("1.50-2.5 1\n2 3 4\n", "line 1"),
        ("a,1,2\nb,3,4\n5,6,7\n", "(?s)line 3: '5'.*--skip-cols 1"),
        ("2020-01-01 12:00 1\n2020-01-02 13:00 3\n", "(?s)line 1.*--skip-cols 2"),
        ("site,a,note\nn,1,fine\ns,2,poor\n", "(?s)line 2: 'fine'.*first columns"),
        ("1 2\n3 x\n4\n", "line 2"),
        ("1 2\n999999999*0\n", "line 2 has 999,999,999 cells"),
        ("99999999999*0\n", "--max-cells"),
        ("[[1 2]\n [3]]", "line 2.*1 item"),
        ("[[1 2] 3]", "beside lists"),
        ("[[1 2]]\n[[3 4]]", "line 2.*follows"),
        ("[[1.,,2.]]", "two commas"),
        ("DSAA\n3 2\n0 20\n", "line 4.*Surfer"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_refuses(text, message):
    with pytest.raises(DataError, match=message):
        read_text(text)


@pytest.mark.parametrize(
    ("row", "message"),
    [("1 2", "has 2 cells"), ("1 true 3", ": 'true'"), ("1,2 3", ": the commas"), ("1 [2] 3", r": '\[2\]'")],
)
def test_a_late_fault_has_its_line_number(row, message):
    with pytest.raises(DataError, match=f"line 70002 ?{message}"):
        read_text("# c\n" + "1 2 3\n" * 70_000 + row + "\n" + "1 2 3\n" * 500)


def test_a_last_column_that_fills_late_is_kept():
    values = read_text("1,2,\n" * 70_000 + "1,2,3\n")
    assert values.shape == (70_001, 3) and values[-1, -1] == 3 and np.isnan(values[0, -1])


CELLS = ["1", "-2.5", "3e2", "1D1", "nan", "NA", "", "0,5", "x", "1e17", "9007199254740993", "#", '"4"', "-0", "inf"]
CELLS += ["null", "01", " "]
PIECES = [
    *CELLS,
    *"\n\n\n,;\t[]{}%!\r\0",
    "# channel 1 of 1\n",
    "# poolconv white=",
    "ncols 1\nnrows 1\n",
    '"data":',
    *("*", "2*", "1.5-2.5", " i", "DSAA\n", "array(", "\n\n\n", "0 0 ", "1/9"),
    "\xa0",
]


@given(
    st.lists(
        st.lists(st.sampled_from(PIECES), max_size=14).map("".join) | st.binary(max_size=30), min_size=8, max_size=8
    ),
    st.sampled_from(
        [{}, {}, {"skip_cols": 1}, {"skip_cols": 0}, {"skip_rows": 1}, {"shape": "1x2"}, {"decimal_comma": True}]
        + [{"read": layout, **more} for layout in ("blocks", "xyz") for more in ({}, {"shape": "1x3"})]
    ),
)
def test_any_text_gives_a_grid_or_our_error(texts, options):
    for text in texts:
        try:
            assert read_text(text, **options).size
        except PoolconvError as error:
            assert error.message.startswith("grid.dat: ")


@pytest.mark.parametrize("extension", ["dat", "csv", "tsv", "json", "npy", "tif"])
@given(
    arrays.arrays(
        st.sampled_from(["f8", "f4", "i8", "u8", "u1", "i2"]), arrays.array_shapes(min_dims=4, max_dims=4, max_side=4)
    )
)
def test_what_is_written_reads_back(extension, values):
    poolconv.write(f"a.{extension}", values, overwrite=True, layout="chw")
    back = np.asarray(poolconv.read(f"a.{extension}", layout="chw"))
    assert back.shape == values.shape[-back.ndim :] and back.size == values.size
    assert_same(back.astype(values.dtype).reshape(values.shape), values)


@pytest.mark.parametrize("extension", ["dat", "json"])
@pytest.mark.parametrize("stages", ["sobel:x", "calc:x*3"])
def test_pipes_keep_the_look(extension, stages):
    convert(SAMPLES / "edge.png", "direct.png", stages)
    convert(SAMPLES / "edge.png", f"between.{extension}", stages)
    convert(f"between.{extension}", "piped.png")
    assert ("signed" if "sobel" in stages else "off-scale") in Path(f"between.{extension}").read_text()
    assert_same(poolconv.read("piped.png"), poolconv.read("direct.png"))
    convert(SAMPLES / "edge.png", "bare.dat", stages, bare=True)
    assert "#" not in Path("bare.dat").read_text()


def test_spelling_of_numbers():
    poolconv.write("a.dat", [[4.0, -0.0, 0.1 + 0.2, 1e20, nan, -np.inf, 100.0]])
    assert Path("a.dat").read_text() == "4 0 0.30000000000000004 1e+20 nan -inf 100\n"
    poolconv.write("b.csv", np.array([[0.1, 1 / 3, -0.001, 1e30]], "f4"), decimals=2)
    assert Path("b.csv").read_text() == "0.1,0.33,0,1e+30\n"


def test_json_is_strict():
    Path("a.dat").write_text("nan inf\n-inf 2.5\n")
    convert("a.dat", "a.json", "flip")
    document = json.loads(Path("a.json").read_text(), parse_constant=pytest.fail)
    assert document == {
        "shape": [2, 2],
        "axes": "hw",
        "pipeline": ["flip"],
        "data": [["Infinity", None], [2.5, "-Infinity"]],
    }


def test_memory_stays_under_twice_the_array():
    values = random_values((1000, 1000), float)
    poolconv.write("big.dat", values)
    assert peak_memory(lambda: convert("big.dat", "out.dat", "maxpool:2")) < 2 * values.nbytes


def test_a_late_failure_sends_nothing_down_a_pipe():
    values = np.zeros((1200, 1000))
    values[-1, -1] = 2
    np.save("a.npy", values)
    assert run("a.npy", "invert", status=1).out == ""
    assert_same(read_text(run("a.npy").stdout), values)


@needs_corpus
@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("matlab_ascii_d01.dat", (480, 52), {}),
        ("csc_bottle.dat", (200, 200), {}),
        ("gnuplot_itd.txt", (179, 13), {}),
        ("gnuplot_matrix.txt", (180, 180), {}),
        ("esri_hugo_site.asc", (55, 76), {"skip_header": 6}),
        ("r_na_brightness.csv", (256, 256), {"delimiter": ","}),
        ("numpy_nan_capture.dat", (110, 80), {}),
        ("pandas_mt_bruno.csv", (25, 24), {"delimiter": ",", "skip_header": 1, "usecols": range(1, 25)}),
        ("gwyddion_afm.txt", (256, 256), {}),
        ("keyvalue_header_phase.txt", (305, 75), {"skip_header": 4}),
    ],
)
def test_real_grids(name, shape, options):
    path = CORPUS / "grids" / name
    expected = np.genfromtxt(io.StringIO(path.read_text("latin-1")), **options)
    assert expected.shape == shape
    assert_same(poolconv.read(path), np.where(expected == -9999, nan, expected))


@needs_corpus
def test_wrapped_fortran_grid():
    path = CORPUS / "grids" / "fortran_wrapped_p08shead.dat"
    with pytest.raises(DataError, match="--shape"):
        poolconv.read(path)
    assert_same(poolconv.read(path, shape=(27, 50)), np.array(path.read_text().split(), float).reshape(27, 50))
