"""Colour maps, for the colormap stage and contact sheets."""

from __future__ import annotations

from functools import cache

from poolconv.deferred import Array, cv2, np

COLORMAPS = ("viridis", "magma", "inferno", "plasma", "cividis", "turbo", "hot", "jet", "gray", "coolwarm")

# OpenCV has the others.
_ANCHORS = {
    "gray": [(0, 0, 0), (255, 255, 255)],
    "coolwarm": [(45, 70, 175), (135, 170, 240), (240, 240, 240), (240, 150, 120), (175, 20, 40)],
}


@cache
def _palette(name: str) -> Array:
    levels = np.arange(256, dtype=np.uint8)
    if name not in _ANCHORS:
        return cv2.applyColorMap(levels[:, None], getattr(cv2, f"COLORMAP_{name.upper()}"))[:, 0, ::-1].copy()
    places = np.linspace(0, 255, len(_ANCHORS[name]))
    return (
        np.stack([np.interp(levels, places, part) for part in zip(*_ANCHORS[name], strict=True)], 1)
        .round()
        .astype(np.uint8)
    )


def painted(block: Array, name: str) -> Array:
    """8-bit RGB for one channel of values from 0 to 1."""
    levels = np.fmax(np.minimum(block[..., 0], 1), 0) * 255  # fmax turns NaN to 0
    return _palette(name).take(levels.round().astype(np.uint8), axis=0)
