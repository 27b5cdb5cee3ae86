"""A plan that serves several inputs gives each what a plan of its own would."""

import gc
import json
import pickle
import weakref
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same, convert, random_values, run
from PIL import Image

import poolconv
from poolconv import replanning
from poolconv.batch.work import Task, Work, run_tasks
from poolconv.job import Job
from poolconv.pipeline import parse
from poolconv.settings import Settings
from poolconv.stages import STAGES


def test_a_pipeline_follows_changes_of_values_shape_type_options_and_operands():
    pipeline = poolconv.Pipeline("subtract:dark maxpool:1x2")
    for shape, dtype in [((4, 6), "u1"), ((4, 6), "u1"), ((4, 6), "f8"), ((4, 8), "f8"), ((2, 1, 4, 8), "f8")]:
        for seed, dark in enumerate([3, 4, random_values(shape[-2:], "i2"), random_values(shape[-2:], "i2", 1)]):
            values = random_values(shape, dtype, seed)
            difference = values.astype(float) - dark
            expected = np.maximum(difference[..., ::2], difference[..., 1::2])
            assert_same(pipeline(values, operands={"dark": dark}), expected)
    assert_same(pipeline([[1, 9]], operands={"dark": 0}), [[9]])
    assert_same(pipeline([[1, 9]], operands={"dark": 0}, nodata=9), [[np.nan]])
    assert_same(pipeline([[1, 9]], operands={"dark": 0}, nodata=9, missing="skip"), [[1]])


def test_a_used_pipeline_keeps_no_array_and_can_be_pickled():
    pipeline, values, dark = poolconv.Pipeline("subtract:dark gaussian"), np.ones((9, 9)), np.ones((9, 9))
    pipeline(values, operands={"dark": dark})
    references = [weakref.ref(values), weakref.ref(dark)]
    del values, dark
    gc.collect()
    assert [each() for each in references] == [None, None]
    assert_same(pickle.loads(pickle.dumps(pipeline))([[5]], operands={"dark": 5}), [[0]])


def drafts_of(names, words, extension, **options):
    job = Job(parse([(word, "") for word in words.split()]), Settings(**options))
    return run_tasks(Work(job, "draft-"), [Task(name, f"./{name}.{extension}", extension) for name in names])


def save_pictures(channels, count=3, size=(12, 10)):
    for index in range(count):
        Image.fromarray(random_values((*size, channels), "uint8", index).squeeze()).save(f"{index}.png")
    return [f"{index}.png" for index in range(count)]


@pytest.mark.parametrize("channels", [1, 4])
@pytest.mark.parametrize("name", STAGES)
def test_small_files_get_the_bytes_and_notes_that_they_would_alone(name, channels):
    names, words = save_pictures(channels), STAGES[name].example.words
    for source, outcome in zip(names, drafts_of(names, words, "npy"), strict=True):
        try:
            notes = convert(source, "alone.npy", words)
        except poolconv.PoolconvError as error:
            assert outcome.error.message == error.message
            continue
        assert Path(outcome.draft).read_bytes() == Path("alone.npy").read_bytes()
        assert [note.text for note in outcome.notes] == notes


@pytest.mark.parametrize("extension", ["png", "tif", "jpg"])
def test_a_batch_changes_no_byte_of_a_file_with_several_strips(extension):
    names = save_pictures(3, size=(150, 140))
    convert(names[1], f"alone.{extension}", "std:3 gaussian")
    draft = drafts_of(names, "std:3 gaussian", extension)[1].draft
    assert Path(draft).read_bytes() == Path(f"alone.{extension}").read_bytes()


def test_only_neighbours_that_are_alike_share_a_batch(monkeypatch):
    names, sizes, rebound = save_pictures(3, 6), [], replanning.rebound
    Image.fromarray(random_values((12, 10, 3), "uint8")).save(names[3], dpi=(300, 300))
    monkeypatch.setattr(replanning, "rebound", lambda *given: sizes.append(given[2]) or rebound(*given))
    outcomes = drafts_of(names, "avgpool:2", "png")
    assert sizes == [3, 2]
    assert ["dpi" in Image.open(each.draft).info for each in outcomes] == [False] * 3 + [True] + [False] * 2


@pytest.mark.parametrize("palette", [None, "rgb", "indices"])
def test_small_pictures_keep_their_own_palettes(palette):
    for level in (10, 200):
        image = Image.new("P", (4, 4))
        image.putpalette([level, 0, 0, 1, 2, 3])
        image.save(f"{level}.png")
    outcomes = drafts_of(["10.png", "200.png"], "flip", "png", palette=palette)
    assert [Image.open(each.draft).convert("RGB").getpixel((0, 0)) for each in outcomes] == [(10, 0, 0), (200, 0, 0)]


def test_small_jpegs_that_the_decoder_shrinks_keep_their_own_pixels():
    for level in (10, 200):
        Image.new("L", (128, 128), level).save(f"{level}.jpg")
    outcomes = drafts_of(["10.jpg", "200.jpg"], "thumbnail:8", "npy")
    assert [round(np.load(each.draft).mean()) for each in outcomes] == [10, 200]


def test_a_note_or_an_error_in_a_batch_names_only_its_own_file():
    Path("in").mkdir()
    for index in range(40):
        Path(f"in/{index:02}.dat").write_text({2: "1 300\n", 11: "1 nan\n"}.get(index, f"1 {index}\n"))
    lines = run("in", "cast:int8", "-o", "out", "--report", "-", "-j", "1", status=1).out.splitlines()
    entries = list(map(json.loads, lines))
    assert [each["input"] for each in entries if each.get("notes")] == ["in/02.dat"]
    assert [each["input"] for each in entries if "error" in each] == ["in/11.dat"]
    assert [Path(f"out/{index:02}.dat").read_text() for index in (2, 3, 12)] == ["1 127\n", "1 3\n", "1 12\n"]
