"""The plain-loop references, and some stages directly, against PyTorch. Skipped where it is not installed."""

import numpy as np
import pytest
import reference
from helpers import assert_close, random_values
from hypothesis import assume, given
from hypothesis import strategies as st

import poolconv

torch = pytest.importorskip("torch")
F = torch.nn.functional


@given(
    reference.shapes,
    reference.geometries,
    st.booleans(),
    st.sampled_from(["maxpool", "avgpool", "avgpool:count-pad=false"]),
)
def test_reference_pools(shape, geometry, ceil, name):
    size, stride = geometry["size"], geometry["stride"]
    pad = tuple(min(each, side // 2) for each, side in zip(geometry["pad"], size, strict=False))
    dilation = geometry["dilation"] if name == "maxpool" else (1, 1)
    values = random_values(shape, float)
    ours = reference.pool(values, reference.POOLS[name], size, stride, dilation, pad * 2, ceil)
    try:
        if name == "maxpool":
            theirs = F.max_pool2d(torch.tensor(values), size, stride, pad, dilation, ceil).numpy()
        else:
            theirs = F.avg_pool2d(torch.tensor(values), size, stride, pad, ceil, name == "avgpool").numpy()
    except RuntimeError:
        assert ours is None
        return
    assume(np.isfinite(theirs).all())  # PyTorch gives -inf for a window of padding alone, which poolconv refuses
    assert_close(ours, theirs, values)


@given(reference.shapes, reference.geometries, st.integers(1, 3))
def test_reference_conv(shape, geometry, groups):
    values = random_values((shape[0] * groups, *shape[1:]), float)
    weights = random_values((2 * groups, shape[0], *geometry["size"]), float, 1)
    stride, dilation, pad = geometry["stride"], geometry["dilation"], geometry["pad"][:2]
    ours = reference.conv(values, weights, stride, dilation, pad * 2, groups)
    assume(ours is not None)
    theirs = F.conv2d(torch.tensor(values), torch.tensor(weights), None, stride, pad, dilation, groups).numpy()
    assert_close(ours, theirs, values, np.abs(weights[0]).sum())


@given(reference.shapes, reference.pairs(1, 25))
def test_reference_adaptive(shape, size):
    values = random_values(shape, float)
    assert_close(
        reference.adaptive(values, np.mean, size), F.adaptive_avg_pool2d(torch.tensor(values), size).numpy(), values
    )
    assert_close(
        reference.adaptive(values, np.max, size), F.adaptive_max_pool2d(torch.tensor(values), size).numpy(), values
    )


@given(reference.shapes, reference.pairs(2, 30), st.sampled_from(["linear", "cubic"]))
def test_resize(shape, size, method):
    values = random_values((1, *shape), float)
    theirs = F.interpolate(torch.tensor(values), size, mode=f"bi{method}", antialias=True).numpy()
    assert_close(
        poolconv.apply(values, "resize:height={}:width={}:method={}".format(*size, method), layout="chw"),
        theirs,
        values,
    )


def test_infinity_under_a_zero_weight():
    values = np.array([[[1, np.inf, 3, 4, 5.0]]])
    theirs = F.conv2d(torch.tensor(values), torch.tensor([[[[1, 0, 1.0]]]]).double()).numpy()
    np.testing.assert_array_equal(poolconv.apply(values, "conv:1,0,1"), theirs)
