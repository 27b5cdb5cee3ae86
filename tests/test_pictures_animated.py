"""Animations: composing frames, delays and the number of plays."""

import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import png
import pytest
from helpers import assert_same, convert, random_values, read_hwc
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageSequence

import poolconv
from poolconv import DataError

TABLE = np.array([[0, 255, 0], [255, 0, 0], [0, 0, 255], [9, 9, 9]], "u1")


def write_gif(size, patches):
    """Each patch is (top, left, indices, disposal, clear index or None, its own table or None)."""
    data = struct.pack("<6s2H3B", b"GIF89a", size[1], size[0], 0x81, 0, 0) + TABLE.tobytes()
    for top, left, indices, disposal, clear, table in patches:
        data += struct.pack("<3sBHBx", b"!\xf9\4", disposal << 2 | (clear is not None), 10, clear or 0)
        data += struct.pack("<c4HB", b",", left, top, *indices.shape[::-1], 0 if table is None else 0x81)
        # Codes of 8 bits that only ever stand for themselves: start, the pixels, end.
        codes = bytes([128, *indices.ravel().tolist(), 129])
        data += (b"" if table is None else table.tobytes()) + bytes([7, len(codes)]) + codes + b"\0"
    Path("a.gif").write_bytes(data + b";")


def write_apng(size, patches, declared=None, stand_in=None):
    """Each patch is (top, left, RGBA pixels, disposal, over)."""

    def packed(pixels):
        return zlib.compress(b"".join(b"\0" + row.astype(row.dtype.newbyteorder(">")).tobytes() for row in pixels))

    chunks = [(b"IHDR", struct.pack(">2I2B3x", size[1], size[0], 8 * patches[0][2].itemsize, 6))]
    chunks.append((b"acTL", struct.pack(">2I", declared or len(patches), 0)))
    if stand_in is not None:
        chunks.append((b"IDAT", packed(stand_in)))
    numbers = iter(range(99))
    for index, (top, left, pixels, disposal, over) in enumerate(patches):
        chunks.append(
            (b"fcTL", struct.pack(">5I2H2B", next(numbers), *pixels.shape[1::-1], left, top, 1, 60, disposal, over))
        )
        first = index == 0 and stand_in is None
        chunks.append(
            (b"IDAT", packed(pixels)) if first else (b"fdAT", struct.pack(">I", next(numbers)) + packed(pixels))
        )
    with open("a.png", "wb") as file:
        png.write_chunks(file, [*chunks, (b"IEND", b"")])


def with_alpha(values):
    return values if values.shape[-1] == 4 else np.insert(values, 3, 255, axis=-1)


patch_plans = st.tuples(
    st.integers(0, 2), st.integers(0, 2), st.integers(1, 3), st.sampled_from([None, 0, 3]), st.booleans()
)


@settings(max_examples=60)
@given(st.lists(patch_plans, min_size=2, max_size=4), st.booleans())
def test_gif_frames_are_composed_as_a_browser_does(plans, own_tables):
    canvas, expected, patches = np.zeros((4, 5, 4), "u1"), [], []
    for seed, (top, left, disposal, clear, whole) in enumerate(plans):
        top, left, shape = (0, 0, (4, 5)) if whole else (top, left, (2, 3))
        indices, table = random_values(shape, "uint8", seed) % 4, TABLE + seed if own_tables else None
        patches.append((top, left, indices, disposal, clear, table))
        before = canvas.copy()
        for (row, col), index in np.ndenumerate(indices):
            if index != clear:
                canvas[top + row, left + col] = [*(TABLE if table is None else table)[index], 255]
        expected.append(canvas.copy())
        if disposal == 2:
            canvas[top : top + shape[0], left : left + shape[1]] = 0
        canvas = before if disposal == 3 else canvas
    write_gif((4, 5), patches)

    def seen(values):
        return with_alpha(values) * (with_alpha(values)[..., 3:] > 0)

    assert_same(seen(read_hwc("a.gif")), expected)
    assert_same(seen(read_hwc("a.gif", frame=len(plans))), expected[-1])
    convert("a.gif", "b.gif", "flip")
    assert_same(seen(read_hwc("b.gif")), np.flip(expected, 2))
    with Image.open("b.gif") as image:
        assert_same(seen(np.asarray(image.convert("RGBA"))), expected[0][:, ::-1])


@pytest.mark.parametrize("channels", [3, 4])
def test_a_gif_keeps_close_colours_apart_while_they_fit(channels):
    pixels = with_alpha(random_values((15, 17, 3), "uint8") % 8)
    pixels[0, 0] = 0
    Image.fromarray(pixels[..., :channels]).save("a.png")
    convert("a.png", "b.gif")
    with Image.open("b.gif") as image:
        assert_same(np.asarray(image.convert("RGBA"))[..., :channels], pixels[..., :channels])


def test_frames_that_are_alike_or_all_clear_are_kept():
    values = random_values((4, 3, 5, 4), "uint8")
    values[..., 3], values[2], values[0, 0, 0] = 255, 0, 0
    values[1] = values[0]
    poolconv.write("a.gif", values, layout="hwc", alpha="last", white=255)
    with Image.open("a.gif") as image:
        frames = np.array([np.asarray(frame.convert("RGBA")) for frame in ImageSequence.Iterator(image)])
    assert_same(frames * (frames[..., 3:] > 0), values)


def test_transparency_that_begins_late():
    write_gif((1, 2), [(0, 0, np.array([[1, 1]]), 2, None, None), (0, 0, np.array([[0, 2]]), 2, 0, None)])
    assert read_hwc("a.gif", frame=2)[0, :, 3].tolist() == [0, 255]


def test_an_animated_gif_keeps_its_indices():
    frames = random_values((3, 4, 5), "uint8") % 4
    write_gif((4, 5), [(0, 0, indices, 1, None, None) for indices in frames])
    convert("a.gif", "b.gif", "transpose")
    assert_same(poolconv.read("b.gif", palette="indices")[:, 0], frames.swapaxes(1, 2))
    assert Image.open("b.gif").getpalette() == TABLE.ravel().tolist()


@pytest.mark.parametrize(("dtype", "scale"), [("u1", 1), ("u2", 257)])
@pytest.mark.parametrize(
    ("below", "disposal", "over", "expected"),
    [
        ([255, 0, 0, 255], 0, 1, [127, 0, 128, 255]),
        ([255, 0, 0, 128], 0, 1, [85, 0, 170, 192]),
        ([255, 0, 0, 255], 0, 0, [0, 0, 255, 128]),
        ([255, 0, 0, 255], 1, 1, [0, 0, 255, 128]),
        ([255, 0, 0, 255], 2, 1, [0, 0, 255, 128]),
    ],
)
def test_png_frames_are_blended(dtype, scale, below, disposal, over, expected):
    first, second = np.full((1, 2, 4), below, dtype) * scale, np.array([[[0, 0, 255, 128]]], dtype) * scale
    write_apng((1, 2), [(0, 0, first, disposal, 0), (0, 1, second, 0, over)])
    assert np.rint(read_hwc("a.png", frame=2)[0] / scale).tolist() == [[0] * 4 if disposal else below, expected]


def test_the_stand_in_is_no_frame():
    pixels = random_values((2, 3, 4), "uint8")
    write_apng((2, 3), [(0, 0, pixels, 0, 0)], stand_in=pixels * 0)
    assert_same(read_hwc("a.png"), pixels)


@pytest.mark.parametrize("declared", [1, 3, 1_000_000])
def test_a_wrong_count_of_frames(declared):
    write_apng((1, 1), [(0, 0, np.ones((1, 1, 4), "u1"), 0, 0)] * 2, declared)
    with pytest.raises(DataError, match="holds 2"):
        poolconv.read("a.png", frame=1)


def test_a_deep_avif_animation():
    values = np.array([100, 200, 300], "u2").reshape(3, 1, 1, 1) + np.zeros((16, 16, 3), "u2")
    Path("a.avif").write_bytes(imagecodecs.avif_encode(values, 100, bitspersample=10))
    assert_same(read_hwc("a.avif"), values)
    assert_same(read_hwc("a.avif", frame=3), values[2])


def animate(name, count=3, **options):
    first, *rest = (Image.new("RGB", (16, 16), (20 * level, 0, 0)) for level in range(count))
    first.save(name, save_all=True, append_images=rest, **options)


def delays(path):
    with Image.open(path) as image:
        return [(frame.load(), frame.info["duration"])[1] for frame in ImageSequence.Iterator(image)]


@pytest.mark.parametrize(("plays", "repeats"), [(1, None), (3, 2), (0, 0)])
@pytest.mark.parametrize("source", ["gif", "webp", "png"])
def test_the_number_of_plays(source, plays, repeats):
    animate(f"a.{source}", loop=repeats if source == "gif" else plays)
    convert(f"a.{source}", "between.avif")
    for name in (f"a.{source}", "between.avif"):
        assert convert(name, "b.gif") == convert(name, "b.webp") == []
        assert (Image.open("b.gif").info.get("loop"), Image.open("b.webp").info["loop"]) == (repeats, plays)


def test_rounded_delays_keep_the_total():
    animate("a.webp", 10, duration=33)
    convert("a.webp", "b.gif")
    assert sum(delays("b.gif")) == 330 and set(delays("b.gif")) == {30, 40}
    write_apng((1, 1), [(0, 0, np.full((1, 1, 4), 40 * level + 9, "u1"), 0, 0) for level in range(6)])
    convert("a.png", "b.webp", quality=100)
    assert sum(delays("b.webp")) == 100


@pytest.mark.parametrize("source", ["gif", "webp", "avif", "png"])
def test_delays_follow_the_frames(source):
    animate(f"a.{source}", 6, duration=[20, 30, 40, 50, 60, 70])
    convert(f"a.{source}", "b.webp", frame="2-4")
    assert delays("b.webp") == [30, 40, 50]
    convert(f"a.{source}", "b.webp", "avgpool:2x1x1")
    assert delays("b.webp") == [50, 90, 130]
