"""Rules that hold for every stage."""

import numpy as np
import pytest
from helpers import TYPES, assert_same, random_values, strips_of
from hypothesis import given
from hypothesis import strategies as st

from poolconv import PoolconvError, UsageError, apply
from poolconv.formats.arrays import from_array
from poolconv.pipeline import parse, plan
from poolconv.settings import Settings
from poolconv.stages import STAGES, parse_word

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
]
WORDS = [stage.example.word for stage in STAGES.values()] + MORE
GLOBAL = ("global", "adaptive", "normalize", "threshold:otsu", "colormap:gray", "canny", "resize:width=2", "flatten")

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
    assert example.word.partition(":")[0] == name
    assert_same(apply(grid_from(example.given), example.word, layout="chw").round(3), grid_from(example.result))


@every_word
@pytest.mark.parametrize("dtype", [*TYPES, "int64"])
@pytest.mark.parametrize("alpha", [False, True])
def test_the_plan_is_what_happens(word, dtype, alpha):
    values = sample(word, dtype, alpha)
    values.flags.writeable = False
    settings = Settings(white=255, alpha="last" if alpha else "coverage")
    *_, grid = plan(from_array(values, "chw"), parse([(word, "")]), settings)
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
    call = parse_word(word)
    again = parse_word(call.spelled_out)
    assert again.spelled_out == call.spelled_out
    assert_same(apply(sample(word, "f8"), again.word, white=255), apply(sample(word, "f8"), word, white=255))


@every_word
@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_fused_strips_equal_single_steps(word, dtype):
    values, words = sample(word, dtype), ["dilate:2", word, "maxpool:2:pad=1", "gaussian:1"]
    stepwise = values
    for each in words:
        stepwise = apply(stepwise, each, white=255, layout="chw")
    with strips_of(3):
        fused = apply(values, words, white=255, threads=3)
        assert_same(fused, apply(values, words, white=255, threads=1))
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
    assert (result[-1] == (255 if word.startswith("colormap") else white)).all()
    plain = apply(values[:-1], word, white=white, layout="chw")
    np.testing.assert_allclose(result[:-1], plain, atol=1e-5 * white)


@every_word
def test_a_batch_equals_its_frames(word):
    frames = np.stack([sample(word, "float64") * scale for scale in (1, -2, 3)])
    expected = [apply(frame, word, white=255, layout="chw") for frame in frames]
    if not word.startswith("project"):
        np.testing.assert_allclose(apply(frames, word, white=255, layout="chw"), expected, rtol=1e-12, atol=1e-10)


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
