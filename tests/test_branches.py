"""Names, second inputs and formulas, against NumPy and SciPy."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from helpers import TYPES, assert_same, convert, peak_memory, random_values, run, strips_of
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

import poolconv
from poolconv import DataError, Pipeline, UsageError, apply
from poolconv.engine.loops.correlate import Correlation
from poolconv.model.frames import Frame
from poolconv.model.grid import Grid
from poolconv.model.spec import Spec
from poolconv.pipeline import parse
from poolconv.planner import Inputs, result_of
from poolconv.runtime.strips import collect
from poolconv.settings import Settings


def in_plane(*sizes):
    return (1,) * (4 - len(sizes)) + sizes


# Each keeps the shape of a (frame, channel, row, column) array, or makes some of its axes 1.
UNARY = {
    "gaussian:1": lambda x: ndimage.gaussian_filter(x, (0, 0, 1, 1)),
    "box:4x1:border=wrap": lambda x: ndimage.uniform_filter(x, in_plane(4, 1), mode="wrap"),
    "median:3": lambda x: ndimage.median_filter(x, in_plane(3, 3)),
    "erode:3x2x1": lambda x: ndimage.grey_erosion(x, (3, 1, 2, 1)),
    "shift:9,1": lambda x: ndimage.shift(x, (0, 0, 9, 1), order=0, mode="grid-constant"),
    "shift:-3,0:border=wrap": lambda x: np.roll(x, -3, axis=2),
    "flip:y": lambda x: x[:, :, ::-1],
    "relu": lambda x: x.clip(0),
    "global-avgpool": lambda x: x.mean(axis=(2, 3), keepdims=True),
    "project:mean": lambda x: x.mean(axis=0, keepdims=True),
    "project:max:axis=c": lambda x: x.max(axis=1, keepdims=True),
    "crop:height=1": lambda x: x[:, :, :1],
    "crop:width=1": lambda x: x[..., :1],
}
BINARY = {
    "add:{}": np.add,
    "subtract:{}": np.subtract,
    "calc:max(x,{})": np.maximum,
    "calc:x/(2+abs(o)):o={}": lambda x, other: x / (2 + abs(other)),
    "use:{}": lambda x, other: other,
}


@given(
    st.data(),
    st.tuples(st.integers(1, 4), st.integers(1, 3), st.integers(1, 24), st.integers(1, 9)),
    st.integers(1, 9),
    st.sampled_from([0, 2000, 1 << 27]),
)
def test_random_branching_pipelines(data, shape, height, room):
    expected = values = random_values(shape, float)
    named, words = {"input": values, "dark": random_values(shape[2:], float, 1)[None, None]}, []
    for number in range(data.draw(st.integers(1, 10))):
        word = data.draw(st.sampled_from([*UNARY, *BINARY, *BINARY]))
        if word in UNARY:
            expected = UNARY[word](expected)
        else:
            name = data.draw(st.sampled_from(list(named)))
            expected, word = BINARY[word](expected, named[name]), word.format(name)
        named[f"n{number}"] = expected
        words += [word, f"as:n{number}"]
    pipeline = Pipeline(words, layout="chw", operands={"dark": named["dark"]})
    whole = pipeline(values)
    with strips_of(height), pytest.MonkeyPatch.context() as patch:
        patch.setattr("poolconv.engine.fusion.ROOM_TO_HOLD", room)
        patch.setattr("poolconv.engine.nodes.ONE_STRIP_BYTES", 0)
        result = Pipeline(words, threads=3, layout="chw")(values, operands={"dark": named["dark"]})
        assert_same(result, apply(values, words, threads=1, layout="chw", operands={"dark": named["dark"]}))
    for each in (whole, result):
        assert each.shape == expected.shape
        np.testing.assert_allclose(each, expected, rtol=0, atol=1e-12 * max(abs(each).max() for each in named.values()))


FORMULAS = {
    "x+y*2-1": lambda x, y: x + y * 2 - 1,
    "-x/(y+0.5)": lambda x, y: -x / (y + 0.5),
    "x//7+y%5": lambda x, y: x // 7 + y % 5,
    "(x-y)**2": lambda x, y: (x - y) ** 2,
    "x*y": lambda x, y: x * y,
    "(x>y)+(x<=3)+(x==y)+(x!=2)+(0<x<y)": lambda x, y: (
        1.0 * (x > y) + (x <= 3) + (x == y) + (x != 2) + (x > 0) * (x < y)
    ),
    "(x>9 and y>9)-(x>9 or not y)": lambda x, y: 1.0 * ((x > 9) & (y > 9)) - ((x > 9) | (y == 0)),
    "sqrt(abs(x))+log(1+abs(y))+log2(8)+log10(100)": lambda x, y: abs(x) ** 0.5 + np.log(1 + abs(y)) + 5,
    "floor(x/8)+ceil(y/8)+round(x/2)": lambda x, y: np.floor(x / 8) + np.ceil(y / 8) + np.rint(x / 2),
    "min(x,y,9)+max(x,y)+clip(x,-3,y)": lambda x, y: np.minimum(x, y).clip(None, 9) + np.maximum(x, y) + x.clip(-3, y),
    "where(x>y,x,-y)": lambda x, y: np.where(x > y, x, -y),
    "hypot(x,y)+degrees(atan2(x,y))": lambda x, y: np.hypot(x, y) + np.degrees(np.arctan2(x, y)),
    "sin(x)+cos(y)+tan(pi/4)+atan(x)+exp(-abs(y))": lambda x, y: (
        np.sin(x) + np.cos(y) + 1 + np.atan(x) + np.exp(-abs(y))
    ),
}


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("dtype", TYPES)
def test_formulas(formula, dtype):
    x, y = (random_values((2, 9, 11), dtype, seed) for seed in (1, 2))
    result, expected = (
        apply(x, [f"calc:{formula}"], operands={"y": y}),
        FORMULAS[formula](x * 1.0 if dtype == "float64" else x.astype(float), y.astype(float)),
    )
    exact = np.dtype(dtype).kind != "f" and (expected == expected.round()).all()
    tolerance = 0 if exact else 1e-12 if dtype == "float64" else 1e-5
    np.testing.assert_allclose(result, expected, rtol=0, atol=tolerance * abs(expected).max())
    assert exact or result.dtype == np.result_type(dtype, np.float32)


@pytest.mark.parametrize(
    "formula",
    [*FORMULAS, "x**0", "1**x", "hypot(x,1/0)", "x>1", "not x", "0 and x", "1 or x", "where(x,1,2)", "min(x,0)", "x*0"],
)
def test_missing_gives_missing(formula):
    result = apply([[np.nan, 4]], [f"calc:{formula}"], operands={"y": np.array([[2.0]])}, missing="fill")
    assert np.isnan(result).tolist() == [[True, False]]


def test_only_isnan_and_where_get_past_a_hole():
    assert apply([[np.nan, 4]], "calc:isnan(x)").tolist() == [[1, 0]]
    assert apply([[np.nan, 4]], "calc:where(isnan(x),7,x)").tolist() == [[7, 4]]


def test_integers_never_wrap():
    big = np.array([[0, 65535]], np.uint16)
    assert apply(big, "subtract:1").tolist() == [[-1, 65534]]
    assert apply(big, "multiply:input add:1").tolist() == [[1, 65535**2 + 1]]
    assert apply(np.array([[2**31 - 1]], np.int32), "add:input").tolist() == [[2**32 - 2]]
    with pytest.raises(DataError, match=r"stage 1 .*2\^53"):
        apply(np.array([[2**31 - 1]], np.int32), "multiply:input")


def test_numbers_for_channels_and_constant_results():
    values = random_values((5, 6, 3), "uint8")
    assert_same(apply(values, "subtract:1,2,3 divide:2,4,8", layout="hwc"), (values - [1.0, 2, 3]) / [2, 4, 8])
    assert_same(apply(values, "subtract:m", layout="hwc", operands={"m": [1, 2, 3]}), values - [1.0, 2, 3])
    assert_same(apply(values, "calc:c3-c1", layout="hwc")[..., 0], values[..., 2] - 1.0 * values[..., 0])
    assert_same(apply(values, "calc:5", layout="hwc"), np.full(values.shape, 5))
    assert_same(apply(values, "concat:0.5,9", layout="hwc")[2, 2], [*values[2, 2], 0.5, 9])
    assert apply(values, "concat:input", layout="hwc").dtype == np.uint8


def test_alpha_is_kept_and_is_no_channel():
    picture = random_values((4, 5, 6), "uint8")
    options = {"alpha": "last", "white": 255, "layout": "chw"}
    assert_same(apply(picture, "add:1,2,3", **options)[-1], picture[-1])
    assert_same(apply(picture, "concat:input", **options), picture[[0, 1, 2, 0, 1, 2, 3]])
    assert_same(apply(picture, "global-maxpool calc:x-input", **options)[-1], picture[-1])
    Image.fromarray(picture.transpose(1, 2, 0)).save("a.png")
    assert_same(apply(poolconv.read("a.png"), "calc:c4", alpha="data")[0], picture[3])
    with pytest.raises(DataError, match="no c4 among 3"):
        apply(picture, "calc:c4", **options)
    assert "alpha of a.png is not used" in convert("a.png", "b.npy", "add:@a.png")[0]


@pytest.mark.parametrize(
    ("word", "mentions"),
    [
        ("calc:x+", ["cannot be read", "quotes"]),
        ("calc:x.real", ["x.real"]),
        ("calc:__import__('os')", ["no function"]),
        ("calc:x^2", ["**"]),
        ("calc:x>>3", ["floor"]),
        ("calc:'a'", ["cannot hold"]),
        ("calc:[x]", ["cannot hold"]),
        ("calc:sqr(x)", ["did you mean sqrt"]),
        ("calc:where(x,1)", ["3 arguments"]),
        ("calc:x*9007199254740993", ["too large"]),
        ("calc:" + "-" * 9000 + "x", ["nested"]),
        ("calc:x-dark", ["dark", "as:NAME"]),
        ("calc:x:d=1", ["does not use d"]),
        ("calc:x:x=1", ["taken"]),
        ("calc:x+d:d=1:d=2", ["twice"]),
        ("calc", ["formula", "for example"]),
        ("add", ["operand", "@PATH"]),
        ("add:", ["operand", "@PATH"]),
        ("add:@", ["operand", "@PATH"]),
        ("add:inptu", ["did you mean input"]),
        ("add:dark.tif", ["@PATH"]),
        ("use:3", ["name or @PATH"]),
        ("as:input", ["taken"]),
        ("as:2a", ["starts with a letter"]),
    ],
)
def test_bad_words_name_the_stage_and_the_way_out(word, mentions):
    with pytest.raises(UsageError) as raised:
        apply([[1.0]], ["relu", word])
    assert all(mention in str(raised.value) for mention in [f"stage 2 ({word[:20]}", *mentions]), str(raised.value)


@pytest.mark.parametrize(
    ("shape", "mentions"),
    [
        ((2, 3, 4, 7), ["sizes", "4x6", "4x7", "resize"]),
        ((2, 2, 4, 6), ["channels", "3 channels", "2 channels", "channel:N"]),
        ((3, 3, 4, 6), ["frames", "2 frames", "3 frames", "project"]),
    ],
)
def test_shapes_that_do_not_match(shape, mentions):
    with pytest.raises(DataError) as raised:
        apply(np.ones((2, 3, 4, 6)), "add:other", operands={"other": np.ones(shape)})
    assert all(mention in str(raised.value) for mention in ["stage 1 (add:other)", *mentions]), str(raised.value)


def counting_grid(shape, count, opened, decodes=True):
    spec = Spec.of(shape, np.float32)

    def frame(index):
        def load():
            opened[index] += 1
            return np.full(shape, index, np.float32)

        return Frame.holding(spec, load)._replace(in_memory=decodes, decodes=decodes)

    return Grid([frame(index) for index in range(count)])


def computed(stages, source, **operands):
    calls = parse([(word, "") for word in stages.split()], names_to_come=True)
    return [collect(frame) for frame in result_of(Inputs(source, operands), calls, Settings(missing="skip")).frames]


@pytest.mark.parametrize(
    "stages",
    [
        "as:a gaussian:1 calc:a-x " * 8,
        "as:a global-avgpool add:a " * 8,
        "box:3x3x3 maxpool:3x1x1:stride=1",
        "gaussian:1x1x1 normalize subtract:input",
        "project:mean calc:input-x",
        "project:median",
        "subtract:dark project:std",
    ],
)
@pytest.mark.parametrize("side", [8, 400])
def test_each_frame_is_decoded_once(stages, side):
    opened, dark = Counter(), Counter()
    computed(stages, counting_grid((side, side, 1), 6, opened), dark=counting_grid((side, side, 1), 1, dark))
    assert opened == dict.fromkeys(range(6), 1) and dark.total() == ("dark" in stages)


@pytest.mark.parametrize("block", ["as:a gaussian:0.5 add:a", "as:a gaussian:0.5 global-maxpool add:a"])
def test_work_grows_linearly_with_branches(block, monkeypatch):
    rows = []
    filtered = Correlation.__call__
    monkeypatch.setattr(Correlation, "__call__", lambda loop, cells: rows.append(len(cells)) or filtered(loop, cells))
    for count in (1, 40):
        rows.clear()
        apply(np.ones((1200, 600), np.float32), " ".join([block] * count))
        assert 1200 * count <= sum(rows) < 1.3 * 1200 * count


def test_only_the_frames_under_a_window_are_held():
    def work():
        calls = parse([("box:3x3x3", ""), ("normalize", ""), ("avgpool:2x2x2", ""), ("project", "")])
        collect(result_of(Inputs(counting_grid((500, 500, 1), 80, Counter())), calls, Settings()).frames[0])

    assert peak_memory(work) < 20 * 500 * 500 * 4


@pytest.mark.parametrize(
    "first", ["", "rotate:90 contrast:0 add:input", "box:border=wrap", "normalize box:3x1x1 add:input"]
)
def test_a_stack_that_is_read_twice_need_not_fit(first, monkeypatch):
    monkeypatch.setattr("poolconv.engine.fusion.ROOM_TO_HOLD", 3 << 20)
    opened = Counter()

    def work():
        [result] = computed(
            f"{first} as:a project:mean calc:abs(a-x) project:max", counting_grid((500, 500, 1), 61, opened)
        )
        np.testing.assert_allclose(result, 30 + 60 / 61 * ("contrast" in first), rtol=1e-5)

    assert peak_memory(work) < 20 * 500 * 500 * 4 and max(opened.values()) == 2


def test_two_large_files_stream():
    for name in "ab":
        tifffile.imwrite(f"{name}.tif", np.full((6000, 4000), ord(name), np.uint16), rowsperstrip=16)
    assert peak_memory(lambda: convert("a.tif", "c.npy", "shift:3000,0 subtract:@b.tif add:input")) < 25e6
    assert np.load("c.npy", "r")[[0, -1], 0].tolist() == [-1, 96]


@pytest.mark.parametrize("stages", ["project add:input", "as:a flip add:a", "box:3x1x1 add:input"])
def test_the_longest_branching_pipeline_runs(stages):
    assert not apply(np.zeros((2, 1, 2, 2)), (stages.split() * 128)[:255]).any()


def save_map(name, left=0, crs="EPSG:32633", size=4):
    place = rasterio.Affine(10, 0, left, 0, -10, 100)
    with rasterio.open(name, "w", "GTiff", size, size, 1, crs, place, "int16", -1) as file:
        file.write(np.arange(-1, size * size - 1, dtype="int16").reshape(1, size, size))
    return place


def test_positions():
    place = save_map("a.tif")
    save_map("moved.tif", left=10)
    save_map("zone.tif", crs="EPSG:32634")
    save_map("cell.tif", left=999, size=1)
    save_map("custom.tif", crs="+proj=laea +lat_0=10 +lon_0=20 +ellps=WGS84")
    for name in ("a", "zone", "custom"):
        rasterio.shutil.copy(f"{name}.tif", f"{name}.asc", "AAIGrid")
    convert("custom.tif", "out.tif", "add:@custom.asc")
    np.save("plain.npy", np.ones((4, 4)))
    for other, mention in (
        ("moved.tif", "different places"),
        *((name, "different coordinate systems") for name in ("zone.tif", "zone.asc", "custom.tif")),
    ):
        with pytest.raises(DataError, match=mention):
            convert("a.tif", "out.tif", f"add:@{other}")
    for source, stages in [
        ("a.tif", "add:@a.asc"),
        ("a.tif", "add:@cell.tif"),
        ("cell.tif", "add:@a.tif"),
        ("plain.npy", "add:@a.tif"),
        ("a.tif", "global-avgpool calc:input-x"),
        ("moved.tif", "pad:0,1,0,0 crop:width=4 add:@a.tif"),
    ]:
        convert(source, "out.tif", stages)
        with rasterio.open("out.tif") as file:
            assert file.transform.almost_equals(place) and file.crs == "EPSG:32633"


def test_an_operand_file_has_its_own_holes_and_is_protected():
    save_map("a.tif")
    assert run("add:@a.tif", "crop:height=1", stdin="10\n").out == "nan 10 11 12\n"
    assert "input" in run("add:@a.tif", "-fo", "a.tif", stdin="10\n", status=1).err
    assert "stage 1 (add:@absent.tif): absent.tif" in run("add:@absent.tif", stdin="10\n", status=2).err
    Path("cut.png").write_bytes(b"\x89PNG")
    assert "cut.png" in run("add:@cut.png", stdin="10\n", status=1).err


def test_frame_picks_from_an_operand_that_has_several():
    np.save("stack.npy", np.arange(3.0).reshape(3, 1, 1, 1))
    np.save("one.npy", np.full((1, 1), 100))
    assert run("stack.npy", "add:@stack.npy", "add:@one.npy", "--frame", 3).out == "104\n"


def test_folders_and_resume_follow_the_operand():
    Path("in").mkdir()
    for name in "ab":
        Path(f"in/{name}.dat").write_text("1 2\n")
    Path("dark.dat").write_text("1\n")
    Path("steps").mkdir()
    Path("steps/clean.txt").write_text("'calc:x - d:d=@../dark.dat'\n")
    command = ["in", "-p", "steps/clean.txt", "-o", "out/", "--resume"]
    assert "2 done" in run(*command).err and "2 skipped" in run(*command).err
    Path("dark.dat").write_text("2\n")
    run(*command, status=1)
    assert "2 done" in run(*command, "-f").err and Path("out/b.dat").read_text() == "-1 0\n"


def test_reports_take_branches():
    np.save("a.npy", random_values((9, 12), float))
    stages = ["a.npy", "as:a", "box:3", "subtract:a", "add:@a.npy"]
    assert run(*stages, "--explain").out.splitlines()[-1].split() == [
        "4",
        "9x12",
        "float64",
        "3x3",
        "1x1",
        "add:@a.npy",
    ]
    changes = dict(line.split() for line in run(*stages, "--stability").out.splitlines())
    assert changes["add:@a.npy"] == changes["box:3"]
    run(*stages, "--sheet", "sheet.png")
    assert Image.open("sheet.png").width > 3 * 340


@pytest.mark.parametrize(
    ("stages", "look"),
    [
        ("sobel:x maxpool", "signed"),
        ("dog multiply:2", "signed"),
        ("laplacian:1", "signed"),
        ("sobel:x abs", "plain"),
        ("sobel:x relu", "plain"),
        ("sobel:x add:128", "plain"),
        ("sobel", "plain"),
        ("unsharp", "plain"),
        ("gaussian subtract:input", "plain"),
        ("divide:input", "off-scale"),
        ("calc:x", "off-scale"),
        ("normalize:0,1", "off-scale"),
        ("calc:x normalize", "plain"),
        ("threshold:3 dilate", "two-level"),
        ("threshold:3 avgpool", "plain"),
    ],
)
def test_how_a_result_is_to_be_shown(stages, look):
    source = Grid([Frame.viewing(Spec.of((9, 9, 1), np.uint8, white=255), np.zeros((9, 9, 1), np.uint8))])
    assert result_of(Inputs(source), parse([(word, "") for word in stages.split()]), Settings()).spec.look == look


def test_joined_bands_keep_their_names():
    for name in ("red", "nir"):
        save_map(f"{name}.tif")
        with rasterio.open(f"{name}.tif", "r+") as file:
            file.descriptions = (name,)
    convert("red.tif", "both.tif", "concat:1 concat:@nir.tif")
    with rasterio.open("both.tif") as file:
        assert file.descriptions == ("red", None, "nir")


def test_a_file_of_one_axis_has_a_number_for_each_channel():
    np.save("mean.npy", np.array([1, 2, 3], np.float32))
    assert apply(np.zeros((3, 1, 3)), "subtract:@mean.npy")[:, 0].tolist() == [[-1] * 3, [-2] * 3, [-3] * 3]


@pytest.mark.parametrize("frames", ["2", "1-3", "4-6", "2-5", "4-9"])
@pytest.mark.parametrize("axis", ["T", "Z"])
def test_frame_picks_from_an_operand_by_axis(frames, axis):
    stack, other = random_values((3, 3, 2, 2), "uint8"), random_values((3, 2, 2), "uint8", 1)
    tifffile.imwrite("a.tif", stack, imagej=True, metadata={"axes": "TZYX"})
    tifffile.imwrite("b.tif", other, imagej=True, metadata={"axes": f"{axis}YX"})
    convert("a.tif", "c.npy", "subtract:@b.tif", frame=frames)
    expected = (stack - 1.0 * (other[:, None] if axis == "T" else other)).reshape(9, 2, 2)
    assert_same(np.load("c.npy").reshape(-1, 2, 2), expected[int(frames[0]) - 1 : int(frames[-1])])


def test_time_that_is_paired_with_depth_gets_a_note():
    for axis in "TZ":
        tifffile.imwrite(f"{axis}.tif", np.ones((3, 2, 2), "uint8"), imagej=True, metadata={"axes": f"{axis}YX"})
    assert "run along z, and were paired with frames along t" in convert("T.tif", "c.tif", "add:@Z.tif")[0]


def test_whole_numbers_of_unknown_size_stay_exact():
    x, d = np.array([[20001]], np.int16), np.array([[7]], np.int16)
    assert apply(x, "calc:x//d*20001", operands={"d": d}).item() == 20001 // 7 * 20001
    assert apply(x, "calc:round(sqrt(x))*x*9").item() == 141 * 20001 * 9
    assert apply(np.array([[2**31 - 1]], np.int32), "cast:float64 multiply:x").item() == float((2**31 - 1) ** 2)


def test_apply_takes_frame():
    assert apply(np.arange(3.0).reshape(3, 1, 1, 1), "add:1", frame=2).tolist() == [[[2]]]


def test_a_branch_may_need_a_palette_s_colours():
    picture = Image.fromarray(random_values((4, 4, 3), "uint8")).quantize(5)
    picture.save("a.png")
    convert("a.png", "b.png", "as:a channel:2 use:a")
    assert_same(np.asarray(Image.open("b.png").convert("RGB")), np.asarray(picture.convert("RGB")))
