"""Rules that hold for every stage."""

import numpy as np
import pytest
from helpers import TYPES, assert_same, random_values, strips_of
from hypothesis import given
from hypothesis import strategies as st

from poolconv import DataError, Pipeline, PoolconvError, UsageError, apply
from poolconv.engine.loop import Loop
from poolconv.engine.loops.sliding import slide_block
from poolconv.engine.steps.windowed import windowed
from poolconv.engine.window import Window
from poolconv.formats.arrays import from_array
from poolconv.model.spec import Change
from poolconv.pipeline import parse
from poolconv.planner import Inputs, plan
from poolconv.report.reference import listing
from poolconv.runtime.strips import collect
from poolconv.settings import Settings
from poolconv.stages import STAGES, Stage, declare, parse_word

MORE = [
    "maxpool:3:pad=1:stride=2:ceil",
    "avgpool:3:pad=1:ceil",
    "medianpool:3:pad=1",
    "conv:1,0/0,-1:pad=3",
    "gaussian:1:border=zero",
    "box:9:border=wrap",
    "median:5",
    "median:4",
    "std:5",
    "dilate:5:shape=disk",
    "sobel",
    "laplacian:1",
    "threshold:otsu",
    "project:mean",
    "resize:width=20:method=lanczos",
    "resize:height=70:method=nearest",
    "colormap:jet:range=0,9",
    "pad:2:value=-1",
    "filter:0,1,0",
    "add:1,2,3",
    "as:a abs add:1 as:b use:a divide:b",
    "calc:hypot(c1,c2)/(1+abs(x))",
    "concat:7",
    "box:5:shape=disk",
    "median:3:shape=cross",
    "std:4:shape=disk",
    "tophat:4:dark",
    "threshold:local:size=5",
    "threshold:50%",
    "maxpool:3:pad=1:indices",
    "crop:width=9:height=8:center",
    "rotate:180",
    "cast:float32",
    "avgpool:1x2x2",
    "gaussian:1x1x1",
    "median:3x3x3",
    "dilate:3x3x3:shape=disk",
    *(f"project:{how}:axis=c" for how in ("max", "sum", "mean", "median", "std")),
]
# These two examples would refuse the samples' holes, or leave a tile empty.
INSTEAD = {"cast": "cast:float64", "montage": "montage:columns=3:gap=0"}
WORDS = [INSTEAD.get(name, stage.example.words) for name, stage in STAGES.items()] + MORE
GLOBAL = (
    "contrast",
    "thumbnail",
    "montage",
    "global",
    "adaptive",
    "normalize",
    "threshold:otsu",
    "colormap:gray",
    "canny",
    "resize:width=2",
    "flatten",
)

every_word = pytest.mark.parametrize("word", WORDS)


def sample(word, dtype, alpha=False):
    channels = 1 if word.startswith("colormap") else 3
    return random_values((channels + alpha, 44, 46), dtype)


def grid_from(text):
    frames = [[[row.split() for row in block.split("/")] for block in frame.split("|")] for frame in text.split("||")]
    return np.array(frames, float)


@pytest.mark.parametrize("name", STAGES)
def test_the_worked_example_holds(name):
    example = STAGES[name].example
    assert name in [word.partition(":")[0] for word in example.words.split()]
    assert_same(apply(grid_from(example.given), example.words, layout="chw").round(3), grid_from(example.result))


@every_word
@pytest.mark.parametrize("dtype", [*TYPES, "int64"])
@pytest.mark.parametrize("alpha", [False, True])
def test_the_plan_is_what_happens(word, dtype, alpha):
    values = sample(word, dtype, alpha)
    values.flags.writeable = False
    settings = Settings(white=255, alpha="last" if alpha else "coverage")
    *_, grid = plan(Inputs(from_array(values, "chw")), parse([(each, "") for each in word.split()]), settings)
    spec = grid.frames[0].spec
    block = grid.frames[0].open()(0, spec.rows)
    assert (block.shape, block.dtype) == (spec.shape, spec.dtype)
    colours = block[..., : spec.colours]
    if spec.bounds and not alpha:
        slack = 1e-6 * max(map(abs, spec.bounds))
        assert spec.bounds[0] - slack <= colours.min() and colours.max() <= spec.bounds[1] + slack
    assert not spec.whole or (colours == colours.round()).all()


@every_word
def test_a_stage_prints_and_parses_back(word):
    spelled = [parse_word(each).spelled_out for each in word.split()]
    assert [parse_word(each).spelled_out for each in spelled] == spelled
    assert_same(apply(sample(word, "f8"), spelled, white=255), apply(sample(word, "f8"), word, white=255))


@every_word
@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_fused_strips_equal_single_steps(word, dtype):
    values, words = sample(word, dtype), ["dilate:2", word, "maxpool:2:pad=1", "gaussian:1"]
    stepwise = values
    for each in words:
        stepwise = apply(stepwise, each, white=255, layout="chw")
    with strips_of(3):
        fused = apply(values, " ".join(words), white=255, threads=3)
        assert_same(fused, apply(values, " ".join(words), white=255, threads=1))
    np.testing.assert_allclose(
        fused, stepwise, atol=np.abs(stepwise).max() * (1e-6 if dtype == "uint8" else 1e-14), rtol=0
    )


@pytest.mark.parametrize(
    "word", [word for word in WORDS if word == "resize:width=20:method=lanczos" or not word.startswith(GLOBAL)]
)
@pytest.mark.parametrize("intruder", [np.nan, np.inf, -np.inf, 1e20])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_distant_cell_changes_nothing(word, intruder, dtype):
    values = sample(word, dtype)
    clean = apply(values, word, white=255, layout="chw")
    values[:, 21:23, 22:24] = intruder
    changed = apply(values, word, white=255, layout="chw") != clean
    rows, cols = ((np.arange(length) + 0.5) / length - 0.5 for length in clean.shape[1:])
    assert not changed[:, abs(rows) > 0.25].any() and not changed[:, :, abs(cols) > 0.25].any()


@every_word
@pytest.mark.parametrize(("dtype", "white"), [("uint8", 255), ("uint16", 65535)])
def test_an_opaque_image_stays_opaque(word, dtype, white):
    values = sample(word, dtype, alpha=True)
    values[-1] = white
    result = apply(values, word, white=white, alpha="last", layout="chw")
    if word in ("shift:0,1", "pad:0x1"):  # what these add is clear
        assert_same(result[-1], apply(values[-1], word))
        return
    plain = apply(values[:-1], word, white=white, layout="chw")
    assert len(result) == len(plain) + (word != "to-rgb")
    assert (result[len(plain) :] == (255 if word.startswith("colormap") else white)).all()
    np.testing.assert_allclose(result[: len(plain)], plain, atol=1e-5 * white)


ACROSS_FRAMES = (
    INSTEAD["montage"],
    "project:max",
    "project:mean",
    "gaussian:1x1x1",
    "median:3x3x3",
    "dilate:3x3x3:shape=disk",
)


@pytest.mark.parametrize("word", [word for word in WORDS if word not in ACROSS_FRAMES])
@pytest.mark.parametrize("layout", ["chw", "hwc"])
@pytest.mark.parametrize(
    ("dtype", "options"), [("uint8", {}), ("float32", {}), ("float64", {"missing": "skip", "alpha": "last"})]
)
def test_a_batch_equals_its_frames_to_the_bit(word, layout, dtype, options):
    frames = np.stack([np.roll(sample(word, dtype, bool(options)), 5 * n, 2)[:, :13, :19] for n in range(4)])
    if options:
        frames[:, -1] = np.abs(frames[:, -1]) % 255
        frames[1, 0, 4, 5] = np.nan
    frames = np.ascontiguousarray(frames.transpose(0, 2, 3, 1) if layout == "hwc" else frames)
    pipeline = Pipeline(f"{word} sharpen", white=255, layout=layout, **options)
    assert_same(pipeline(frames), [pipeline(frame) for frame in frames])


def check_a_constant_stays_constant(word):
    """If a stage keeps every constant, as means, medians and extremes do, then holes and alpha do not change that."""
    channels = len(sample(word, "uint8"))
    plain = [apply(np.full((3, channels, 20, 22), value), word, white=255, layout="chw") for value in (100.0, 7.0)]
    if not (np.allclose(plain[0], 100) and np.allclose(plain[1], 7)):
        return False
    holed = np.full((3, channels, 20, 22), 100.0)
    holed[1, :, 9, 10] = holed[0, 0, 0, 0] = np.nan
    for missing in ("spread", "skip", "fill"):
        result = apply(holed, word, white=255, missing=missing, layout="chw")
        np.testing.assert_allclose(result[~np.isnan(result)], 100)
    alpha = 1 + random_values((3, 1, 20, 22), "uint8") % 255
    veiled = np.concatenate([np.full_like(holed, 100), alpha], axis=1)
    if word == "to-rgb":  # it is there to let the ground show through
        return True
    result = apply(veiled, word, white=255, alpha="last", layout="chw").transpose(0, 2, 3, 1)
    np.testing.assert_allclose(result[result[..., -1] > 0][:, :-1], 100)  # a clear pixel has no colour
    return True


def check_missing_is_obeyed_or_refused(word):
    """Under `fill`, a lone hole spoils no more cells than it covers, or else the stage says that it cannot obey."""
    values = np.abs(np.stack([sample(word, "float64")] * 3)) + 1
    values[1, :, 21, 22] = np.nan
    try:
        result = apply(values, word, white=255, missing="fill", layout="chw")
    except DataError as error:
        assert "--missing" in str(error)
    else:
        copies = -(-result[0, 0].size // values[0, 0].size) * max(result.shape[1], values.shape[1])
        assert np.isnan(result).sum() <= copies


# The docs name these as the stages that always spread.
SIGNED_KERNELS = ("conv", "sobel", "scharr", "prewitt", "laplacian", "dog", "unsharp", "sharpen", "emboss", "canny")


def test_a_constant_stays_constant():
    kept = {word for word in WORDS if check_a_constant_stays_constant(word)}
    assert kept >= {"avgpool:2", "gaussian:0.5", "median:5", "project:mean", "resize:width=2", "gaussian:1x1x1"}


@pytest.mark.parametrize("word", [word for word in WORDS if not word.startswith(SIGNED_KERNELS)])
def test_missing_is_obeyed_or_refused(word):
    check_missing_is_obeyed_or_refused(word)


def declare_geometric_mean(monkeypatch, **claims):
    class GeometricMean(Loop):
        def __init__(self, spec, fit):
            super().__init__(spec, fit)
            self.result, self.takes = spec.averaged(), spec.work
            vars(self).update(claims)

        def __call__(self, block):
            return np.exp(slide_block(np.log(block + 1e-9), self.fit, np.add) / self.fit.area)

    def geomean():
        return windowed(Window.centred((3,), "reflect"), GeometricMean)

    monkeypatch.setitem(declare._declared, "geomean", Stage(geomean, None))


def test_the_rules_catch_a_mean_that_is_not_linear(monkeypatch):
    declare_geometric_mean(monkeypatch, linear_mean=True, absent=0, hides_nan=True)
    with pytest.raises(AssertionError):
        check_a_constant_stays_constant("geomean")


def test_the_rules_catch_a_loop_that_ignores_missing(monkeypatch):
    declare_geometric_mean(monkeypatch, always_spreads=True)
    with pytest.raises(AssertionError):
        check_missing_is_obeyed_or_refused("geomean")


def test_a_loop_that_says_nothing_of_holes_refuses_to_skip_them(monkeypatch):
    declare_geometric_mean(monkeypatch)
    assert apply(np.full((3, 3), 4.0), "geomean") == pytest.approx(4)
    with pytest.raises(DataError, match=r"stage 1 \(geomean\): it cannot obey --missing skip"):
        apply(np.ones((3, 3)), "geomean", missing="skip")


def test_a_stage_in_a_new_module_is_listed(monkeypatch):
    declare_geometric_mean(monkeypatch)
    assert "Test_registry\n  geomean" in listing()


@every_word
def test_a_stage_that_claims_to_move_pixels_makes_no_new_one(word):
    values = sample(word, "uint8") // 64
    *_, grid = plan(Inputs(from_array(values, "chw", 255)), parse([(each, "") for each in word.split()]), Settings())
    if grid.spec.change == Change.MOVED:
        pixels = collect(grid.frames[0]).reshape(-1, len(values))
        assert set(map(tuple, pixels)) <= set(map(tuple, values.reshape(len(values), -1).T))
    else:
        assert not word.startswith(("modepool", "flip", "crop", "transpose")) and "nearest" not in word


@pytest.mark.parametrize("word", ["flip", "normalize", "open:border=wrap", "open:1", "adaptive-avgpool:2", "project"])
def test_the_longest_pipeline_runs(word):
    assert_same(apply(np.zeros((2, 2)), [word] * 256), np.zeros((2, 2)))


def test_a_long_pipeline_equals_its_steps():
    values = expected = random_values((90, 30), "float64")
    for _ in range(256):
        expected = apply(expected, "gaussian:1")
    assert_same(apply(values, ["gaussian:1"] * 256), expected)
    with pytest.raises(UsageError, match="256"):
        apply(values, ["relu"] * 257)


@pytest.mark.parametrize(
    ("word", "mentions"),
    [
        ("maxpool:0", ["'0'", "from 1"]),
        ("box:-3", ["'-3'", "from 1"]),
        ("box:4097", ["4097", "4,096"]),
        ("gaussian:nan", ["nan", "above 0"]),
        ("gaussian:1e9", ["1e9", "4,096"]),
        ("dog:400:ratio=2", ["800", "511"]),
        ("maxpool:strid=2", ["strid", "did you mean stride"]),
        ("maxpool:2:3", ["twice"]),
        ("maxpool:2:pad=2", ["only padding"]),
        ("conv:1,2/3", ["ragged"]),
        ("conv:1,inf", ["finite"]),
        ("conv:1,1:dilation=4096", ["4,097"]),
        ("conv:@absent.dat", ["absent.dat"]),
        ("conv", ["kernel"]),
        ("sobel:z", ["'z'", "x or y"]),
        ("median:border=edge", ["edge", "nearest"]),
        ("clip:5,1", ["5,1"]),
        ("resize:100", ["width="]),
        ("maxpool:2:ceel", ["no flag 'ceel'", "did you mean ceil"]),
        ("tophat:5:bright", ["no flag 'bright'", "dark"]),
        ("threshold:9:size=3", ["local"]),
        ("crop:center", ["width="]),
        ("blur:2", ["did you mean gaussian?"]),
        ("Grayscale", ["did you mean gray?"]),
        ("edges", ["did you mean sobel?"]),
        ("mean:3", ["did you mean box?"]),
        ("max_pool2d", ["did you mean maxpool?"]),
        ("relu:1", ["no parameters"]),
    ],
)
def test_bad_parameters(word, mentions):
    with pytest.raises(UsageError) as raised:
        apply([[1.0]], word)
    for mention in [f"stage 1 ({word})", *mentions]:
        assert mention in str(raised.value)


ODD_VALUES = [
    "0",
    "1",
    "2",
    "3x2",
    "-1",
    "1,2",
    "1/2",
    "0.5",
    "1e-320",
    "1e308",
    "nan",
    "",
    "x",
    "same",
    "@",
    "9" * 30,
    "2147483647",
    "1e-3",
    "wrap",
    "2x2x2",
    "x**x",
    "input",
]


@given(st.data())
def test_any_word_gives_a_result_or_our_error(data):
    for stage in data.draw(st.lists(st.sampled_from(list(STAGES.values())), min_size=8, max_size=8)):
        keys = st.sampled_from(["", *(f"{key}=" for key in stage.parameters)])
        pieces = data.draw(st.lists(st.tuples(keys, st.sampled_from(ODD_VALUES) | st.text(max_size=3)), max_size=3))
        values = random_values((5, 6), data.draw(st.sampled_from([*TYPES, "int64"])))
        try:
            result = apply(values, [":".join([stage.name, *map("".join, pieces)])], max_cells=10**6)
        except PoolconvError as error:
            assert stage.name in error.message
        else:
            assert result.size
