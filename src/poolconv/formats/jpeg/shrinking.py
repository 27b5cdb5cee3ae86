"""How much of a thumbnail's shrinking libjpeg may do as it decodes."""

_FACTORS = (2, 4, 8)
_SHORTEST_SIDE = 64
# How much shrinking the decoder must leave, for its box filter's aliasing to stay 40 dB down even on a zone plate.
_LEFT_AFTER_HALVING, _LEFT_AFTER_MORE = 3.4, 2.7


def shrunk_size(rows: int, cols: int, ratio: float) -> tuple[int, tuple[int, int]]:
    """For a thumbnail that is `ratio` times smaller: the decoder's factor, and the size that it then gives. The last
    row and column may stand for fewer pixels than the others."""
    most = ratio / (_LEFT_AFTER_MORE if ratio >= 4 * _LEFT_AFTER_MORE else _LEFT_AFTER_HALVING)
    factor = max((each for each in _FACTORS if each <= most and min(rows, cols) >= _SHORTEST_SIDE), default=1)
    return factor, (-(-rows // factor), -(-cols // factor))
