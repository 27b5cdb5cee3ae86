import json

import numpy as np
import pytest
import reference
from helpers import CORPUS, TYPES, assert_close, assert_same, needs_corpus, random_values, strips_of
from hypothesis import assume, given
from hypothesis import strategies as st

import poolconv
from poolconv import DataError, PoolconvError, apply

types = st.sampled_from([*TYPES, "int8", "int32", "int64"])
heights = st.integers(1, 25)


def run_layer(values, word, height, interleaved, **options):
    with strips_of(height):
        if not interleaved:
            return apply(values, word, layout="chw", **options)
        return apply(np.ascontiguousarray(values.transpose(1, 2, 0)), word, layout="hwc", **options).transpose(2, 0, 1)


def pool_word(name, geometry, ceil):
    return "{}:size={}x{}:{}:ceil={}".format(name, *geometry["size"], reference.geometry_keys(**geometry), ceil)


@pytest.mark.parametrize("name", reference.POOLS)
@given(reference.shapes, reference.geometries, st.booleans(), types, heights, st.booleans())
def test_pools(name, shape, geometry, ceil, dtype, height, interleaved):
    values = random_values(shape, dtype)
    values = values % 4 if name == "modepool" and values.dtype.kind != "f" else values
    expected = reference.pool(values, reference.POOLS[name], **geometry, ceil=ceil)
    word = pool_word(name, geometry, ceil)
    if expected is None:
        with pytest.raises(PoolconvError):
            run_layer(values, word, height, interleaved)
        return
    actual = run_layer(values, word, height, interleaved)
    assert_close(actual, expected, values, np.prod(geometry["size"]) if name[:2] in ("su", "lp") else 1)
    assert_same(actual, run_layer(values, word, 1000, interleaved, threads=1))
    if name in ("maxpool", "minpool", "modepool"):
        assert actual.dtype == values.dtype


@pytest.mark.parametrize("name", reference.POOLS)
@pytest.mark.parametrize("missing", ["spread", "skip"])
@given(reference.shapes, reference.geometries, st.booleans(), heights)
def test_pools_with_missing_cells(name, missing, shape, geometry, ceil, height):
    values = random_values(shape, float).round(-2)
    values[random_values(shape, float, 1) > (30 if missing == "skip" else 150)] = np.nan

    def skipping(cells, count):
        there = cells[~np.isnan(cells)]
        return reference.POOLS[name](there, count - (len(cells) - len(there))) if len(there) else np.nan

    expected = reference.pool(values, skipping if missing == "skip" else reference.POOLS[name], **geometry, ceil=ceil)
    assume(expected is not None)
    assert_close(
        run_layer(values, pool_word(name, geometry, ceil), height, False, missing=missing), expected, values, 81
    )


@given(reference.shapes, reference.geometries, types, heights, st.booleans(), st.booleans())
def test_conv_on_each_channel(shape, geometry, dtype, height, interleaved, gaps):
    values, kernel = random_values(shape, dtype), random_values(geometry.pop("size"), float, 1).round(-1) / 7
    if gaps and values.dtype.kind == "f":
        values.flat[::17] = np.nan
    expected = reference.conv(values, np.tile(kernel, (shape[0], 1, 1, 1)), **geometry, groups=shape[0])
    assume(expected is not None)
    word = f"conv:{'/'.join(','.join(map(str, row)) for row in kernel)}:{reference.geometry_keys(**geometry)}"
    actual = run_layer(values, word, height, interleaved)
    assert_close(actual, expected, values, np.abs(kernel).sum())
    assert_same(actual, run_layer(values, word, 1000, interleaved, threads=1))


@given(reference.shapes, reference.geometries, st.integers(1, 3), types, heights, st.booleans())
def test_conv_across_channels(shape, geometry, groups, dtype, height, interleaved):
    values = random_values((shape[0] * groups, *shape[1:]), dtype)
    weights, bias = random_values((2 * groups, shape[0], *geometry.pop("size")), float, 1), np.arange(2.0 * groups)
    expected = reference.conv(values, weights, **geometry, groups=groups)
    assume(expected is not None)
    np.save("weights.npy", weights)
    np.save("bias.npy", bias)
    word = f"conv:@weights.npy:bias=@bias.npy:groups={groups}:{reference.geometry_keys(**geometry)}"
    actual = run_layer(values, word, height, interleaved)
    assert_close(actual, expected + bias[:, None, None], values, np.abs(weights).sum(axis=(1, 2, 3)).max())


@given(reference.shapes, reference.pairs(1, 25), types, heights, st.booleans())
def test_adaptive_pools(shape, size, dtype, height, interleaved):
    values = random_values(shape, dtype)
    for name, reduce in (("avg", np.mean), ("max", np.max)):
        actual = run_layer(values, "adaptive-{}pool:{}x{}".format(name, *size), height, interleaved)
        assert_close(actual, reference.adaptive(values, reduce, size), values)


def test_global_pools_skip_missing_cells():
    values = np.array([[1, np.nan], [3, 8]])
    assert np.isnan(apply(values, "global-avgpool")) and np.isnan(apply(values, "global-maxpool"))
    assert apply(values, "global-avgpool", missing="skip") == 4
    assert apply(values, "global-maxpool", missing="skip") == 8


@pytest.mark.parametrize("how", ["max", "min", "mean", "sum"])
@pytest.mark.parametrize("dtype", TYPES)
def test_project(how, dtype):
    values = random_values((5, 2, 9, 7), dtype)
    with strips_of(2):
        assert_close(
            apply(values, f"project:{how}"), getattr(np, how)(values.astype(float), 0, keepdims=True), values, 5
        )


@given(reference.shapes, reference.pairs(1, 6), reference.pairs(1, 4))
def test_same_padding(shape, size, stride):
    values = random_values(shape, float)
    totals = [max((-(-n // s) - 1) * s + k - n, 0) for n, k, s in zip(shape[1:], size, stride, strict=True)]
    pad = (*(total // 2 for total in totals), *(total - total // 2 for total in totals))
    actual = apply(values, "maxpool:{}x{}:stride={}x{}:pad=same".format(*size, *stride), layout="chw")
    assert actual.shape[1:] == (-(-shape[1] // stride[0]), -(-shape[2] // stride[1]))
    assert_same(actual, reference.pool(values, reference.POOLS["maxpool"], size, stride, (1, 1), pad))


@pytest.mark.parametrize(("size", "row"), [(2, [1, 1]), (3, [1, 2, 1]), (4, [1, 3, 3, 1]), (5, [1, 4, 6, 4, 1])])
def test_blurpool(size, row):
    values, kernel = random_values((1, 11, 12), float), np.outer(row, row) / sum(row) ** 2
    sides = ((size - 1) // 2, size // 2)
    padded = np.pad(values, ((0, 0), sides, sides), "reflect")
    expected = reference.conv(padded, kernel[None, None], (2, 2), (1, 1), (0, 0, 0, 0), 1)
    assert_close(apply(values, f"blurpool:{size}"), expected, values)


@pytest.mark.parametrize("word", ["sumpool:32", "conv:" + "/".join([",".join("1" * 32)] * 32)])
def test_sums_of_whole_numbers_are_exact_past_float32(word):
    values = random_values((32, 32), "uint16") | 0xF001
    assert apply(values, word).item() == int(values.sum(dtype=int))


def test_large_whole_numbers_are_kept_or_refused():
    values = np.array([[2**53 + 1, 3], [1, 2**53 + 1]])
    assert apply(values, "maxpool").item() == apply(values, "modepool").item() == 2**53 + 1
    for word in ("sumpool", "avgpool", "gaussian", "scale:2", "global-avgpool"):
        with pytest.raises(DataError, match="9007199254740993"):
            apply(values, word)
    with pytest.raises(DataError, match="2\\^53"):
        apply(np.array([[2**53 - 1, 2]]), "sumpool:1x2")


@pytest.mark.parametrize(
    ("value", "dtype", "p"), [(1e30, "f4", 2), (1e-30, "f4", 2), (1e200, "f8", 2), (60000, "u2", 100)]
)
def test_powers_do_not_overflow(value, dtype, p):
    values = np.full((2, 2), value, dtype)
    assert apply(values, f"lppool:p={p}").item() == pytest.approx(value * 4 ** (1 / p), rel=1e-6, abs=0)


def test_a_huge_overhang_costs_nothing():
    assert apply(np.arange(4.0).reshape(2, 2), "avgpool:1000000000:ceil") == 1.5


def test_kernel_paths(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "C:").mkdir()
    for name in ("my kernel.csv", "C:/k=1.dat"):
        (tmp_path / name).write_text("1,2\n")
    for word in ("conv:@~/my kernel.csv:flip", "conv:@C:/k=1.dat:flip"):
        assert_same(poolconv.apply([[1.0, 0, 0]], [word]), [[2, 0]])


@needs_corpus
def test_onnx_cases():
    cases = json.loads((CORPUS / "onnx" / "cases.json").read_text())
    assert len(cases) == 57
    for case in cases:
        values, attributes = np.array(case["input"], case["dtype"]), case["attributes"]
        name = {"AveragePool": "avgpool", "GlobalMaxPool": "global-maxpool", "GlobalAveragePool": "global-avgpool"}
        word = name.get(case["op"], case["op"].lower())
        if "Global" not in case["op"]:
            word += onnx_keys(case, attributes, values.shape[2:])
        tolerance = 1e-4 if "last_window_starts_on_pad" in case["name"] else 1e-5
        actual = apply(values, word, layout="chw")
        assert actual.shape == np.shape(case["expected"]), case["name"]
        np.testing.assert_allclose(actual, case["expected"], rtol=1e-5, atol=tolerance, err_msg=case["name"])


def onnx_keys(case, attributes, lengths):
    size, stride = attributes["kernel_shape"], attributes.get("strides", (1, 1))
    pad = attributes.get("pads", (0, 0, 0, 0))
    if attributes.get("auto_pad", "").startswith("SAME"):
        totals = [(-(-n // s) - 1) * s + k - n for n, k, s in zip(lengths, size, stride, strict=True)]
        less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
        pad = less + more if attributes["auto_pad"] == "SAME_UPPER" else more + less
    keys = reference.geometry_keys(stride, attributes.get("dilations", (1, 1)), pad)
    if case["op"] == "Conv":
        np.save("weights.npy", np.array(case["weights"], "f4"))
        return (
            f":@weights.npy:{keys}:groups={attributes.get('group', 1)}:bias={','.join(map(str, case.get('bias', [0])))}"
        )
    extra = {
        "AveragePool": f":count-pad={attributes.get('count_include_pad', 0)}",
        "LpPool": f":p={attributes.get('p', 2)}",
    }
    return ":{}x{}:{}:ceil={}{}".format(*size, keys, attributes.get("ceil_mode", 0), extra.get(case["op"], ""))
