"""The rules that hold for any text grid."""

import itertools
import json
import re
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import assert_same, read_text
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import poolconv
from poolconv import DataError
from poolconv.formats.opening import open_grid
from poolconv.formats.text import aligned
from poolconv.settings import Settings

SEPARATORS = st.sampled_from([" ", "   ", "\t", ",", ";", ", "])
READ = ["7", "-2.5", "3e2", "1D1", "+.5", "nan", "NA", "inf", "0.12-101", "-nan(ind)", "1.#INF", "*****", "#DIV/0!"]
UNREAD = ["1/9", "0x10", "<0.1", "1.5*^-7", "5%", "1+2j", "(3)", "1_0"]


def outcome(text, **options):
    """The values and notes, or the error."""
    try:
        values = read_text(text, **options)
    except DataError as error:
        return None, error.message
    with open_grid("grid.dat", Settings.checked(**options)) as grid:
        return np.asarray(values), " ".join(grid.meta.origin.assumptions)


def spelled(found):
    values, words = found
    return str(values if values is None else values.tolist()).replace("-0.0", "0.0"), words


def joined(rows, separator):
    return "".join(separator.join(row) + "\n" for row in rows)


@given(
    st.lists(
        st.sampled_from(READ) | st.sampled_from([*READ, *UNREAD, "", "2*4", "-1.50-2.25"]), min_size=2, max_size=3
    ),
    SEPARATORS,
    st.booleans(),
    st.booleans(),
)
@example(["", "", ""], ",", True, True)
@example(["-1.50-2.25", "7"], " ", False, False)
def test_a_row_reads_the_same_first_or_later(cells, separator, headed, named):
    header = [["site", "a", "b", "c"][not named :]] if headed else []
    row, others = ["odd", *cells][not named :], [["r", "11", "12", "13"][not named :]] * 50
    (first, why), (later, _) = (outcome(joined(header + rows, separator)) for rows in ([row, *others], [*others, row]))
    if first is not None and later is not None:
        assert_same(first, np.roll(later, len(later) - 50, 0))
    elif later is not None:  # only in the first row can an empty corner mean something else
        assert "empty first cell" in why or (separator == "\t" and "" in cells)
    elif first is not None:  # it is a title, which takes a word, and another width or a header's ranges
        is_as_wide = len(joined([row], separator).split(separator.strip() or None)) == 4
        assert named and len(first) == 50
        assert not is_as_wide or ("-1.50-2.25" in cells and "was left out" in why)


@given(st.data(), st.integers(1, 4), st.integers(2, 5), SEPARATORS, st.sampled_from(["", "title", "header"]))
def test_no_number_is_lost_in_silence(data, width, height, separator, above):
    """Each cell has digits of its own. It is in the result, or its line or column is spoken of, or it is an error."""
    forms = st.just("{}") | st.sampled_from(
        ["{}", "{}.5", "{}e0", "1/{}", "<{}", "{}nm", "{}%", "0x{}", "{}+", "", "NA"]
    )
    numbers = np.arange(101, 101 + width * height).reshape(height, width) * 7
    rows = [[data.draw(forms).format(number) for number in row] for row in numbers]
    top = {"": [], "title": [["Survey"]], "header": [["a", "b", "c", "d"][:width]]}[above]
    values, words = outcome(joined(top + rows, separator))
    if values is None:
        assert re.search(r"line \d|no rows|lattice", words)
        return
    for line, row in enumerate(rows, 1 + len(top)):
        for column, cell in enumerate(row):
            if digits := re.search(r"\d{3}", cell):
                is_first = not any(row[:column])
                assert (
                    int(digits[0]) in np.floor(values)
                    or f"line {line} was left out" in words
                    or (is_first and "first column was left out" in words)
                )


@contextmanager
def reader(**limits):
    modules = {"WORTH_A_QUICK_PARSER": "numbers", "_LARGEST_PARSED_WHOLE": "json_grid"}
    patches = [
        mock.patch(f"poolconv.formats.text.{modules.get(name, 'runs')}.{name}", value) for name, value in limits.items()
    ]
    for patch in patches:
        patch.start()
    try:
        yield
    finally:
        for patch in patches:
            patch.stop()


USUAL = ["1", "-2.5", "3.0000000E+02", ""]
ODD = [
    "1D1",
    "nan",
    "NA",
    "0,5",
    "x",
    "1e17",
    "9007199254740993",
    "#",
    '"4"',
    "-0",
    "inf",
    "null",
    "01",
    " ",
    "2*1",
    "i",
    *["+1", ".5", "5.", "1e400", "1_0", "-nan", "+"],
]
ROWS = st.lists(
    st.lists(st.sampled_from(USUAL[:3]) | st.sampled_from(USUAL), min_size=3, max_size=3)
    | st.lists(st.sampled_from(USUAL + ODD), min_size=2, max_size=4)
    | st.sampled_from([[], [], ["# note"], ["t", "=", "1"]]),
    min_size=1,
    max_size=6,
)


@given(
    ROWS,
    SEPARATORS,
    st.sampled_from(["{}", "{}", "{:>15}", '"{}"']),
    st.sampled_from([([], []), ([], []), (["r"], []), ([], [""]), ([], ["i"])]),
    st.sampled_from([{}, {}, {"read": "blocks"}, {"skip_cols": 1}, {"decimal_comma": True}, {"shape": "3x4"}]),
)
def test_the_quick_parser_agrees_with_the_plain_one(rows, separator, padding, around, options):
    rows = [
        row and around[0] + [padding.format(cell) for cell in row] + around[1] for row in [["1", "2", "3"]] * 3 + rows
    ]
    text = joined(rows, separator)
    with reader(WORTH_A_QUICK_PARSER=10**9):
        expected = spelled(outcome(text, **options))
    with reader(WORTH_A_QUICK_PARSER=0):
        assert spelled(outcome(text, **options)) == expected


FIXED = st.sampled_from(
    ["{:4.0f}", "{:03.0f}", "{:+9.3f}", "{:15.7E}", "{:21.14e}", "{:17.12f}", "{:17.0f}", "{:7.0e}"]
)
SIZES = st.sampled_from([1e-30, 1e-12, 1e-3, 1, 99, 1e14, 1e16, 1e25])
JOINS = st.sampled_from([("", None), (" ", None), (",", ","), ("\t", "\t")])


@settings(max_examples=600)
@given(FIXED, SIZES, JOINS, st.integers(0, 99), st.integers(0, 999), st.text(" -+.,eED/:05\t\né", max_size=1))
def test_aligned_numbers_are_what_float_makes_of_them(form, size, joins, seed, place, typo):
    (joint, separator), values = joins, np.random.default_rng(seed).uniform(-1, 1, (3, 4)) * size
    text = "".join(joint.join(map(form.format, row)) + "\n" for row in values)
    place %= len(text) - 1
    text = text[:place] + typo + text[place + len(typo) :]
    if (found := aligned.read(text, separator)) is not None:
        expected = [[float(cell.replace("D", "e")) for cell in line.split(separator)] for line in text.splitlines()]
        assert found.tobytes() == np.array(expected).tobytes()  # which tells 0 from -0


def test_aligned_fractions_need_no_leading_zero():
    assert aligned.read("  .50 -.25\n 1.75 +.05\n", None).tolist() == [[0.5, -0.25], [1.75, 0.05]]


@pytest.mark.parametrize(
    ("line", "separator"),
    [("{:5.0f}{:5.0f}", None), ("{:15.7E}{:15.7E}", None), ("{:8.3f} {:8.3f}", None), ("{:10.2e},{:10.2e}", ",")],
)
def test_fixed_formats_are_read_by_their_columns(line, separator):
    text = "".join(line.format(*row) + "\n" for row in np.random.default_rng(0).uniform(-999, 999, (500, 2)))
    assert_same(aligned.read(text, separator), np.loadtxt(text.splitlines(), delimiter=separator))


@pytest.mark.parametrize(
    "line",
    ["{:4d}{:4d}{:4d}", "{:15.7E}{:15.7E}{:15.7E}", "{},,{},{}", "{}\t{}\t\t{}\t", "{:+d} {}. {}", '"{}","{}","{}"'],
)
def test_padded_empty_signed_and_quoted_cells_take_the_quick_parser(line):
    values = np.arange(3000).reshape(-1, 3) % 997
    with mock.patch("poolconv.formats.text.numbers.Numbers.read", side_effect=AssertionError):
        found = read_text("".join(line.format(*row) + "\n" for row in values))
    assert_same(found[:, ~np.isnan(found[0])], values)


@given(
    st.lists(
        st.lists(st.sampled_from(["1", "-2.5", "+4", "nan", "0.5-101", '"6"']), min_size=30, max_size=30), max_size=3
    ),
    SEPARATORS,
    st.sampled_from(["", "names", "gaps", "trailing", "comment", "ragged"]),
    st.integers(25, 45),
)
def test_a_line_reads_the_same_in_parts(rows, separator, extra, size):
    rows = [["10"] * 30, *rows, ["20"] * (30 + (extra == "ragged"))]
    if extra == "names":
        rows = [["site", *["ab"] * 30]] + [["r", *row] for row in rows]
    if extra == "gaps" and separator != "\t":
        rows = [[*row[:5], "", "", *row[5:], "", "3"] for row in rows]
    text = joined(rows, separator).replace("\n", {"trailing": f"{separator}\n", "comment": " # 1 2\n"}.get(extra, "\n"))
    expected = spelled(outcome(text))
    with (
        reader(_CHARACTERS=7, _LONGEST_WHOLE_LINE=size),
        mock.patch("poolconv.formats.text.sample._MOST_RUNS_OF_LONG_ROWS", 32),
    ):
        assert spelled(outcome(text)) == expected


@given(
    arrays.arrays(
        float, arrays.array_shapes(min_dims=2, max_dims=4, max_side=3), elements=st.sampled_from([1, 2.5, np.nan])
    ),
    st.sampled_from([None, 1]),
    st.sampled_from(
        [("", ""), ("", ""), ("1.0", "1.0, 1.0"), ("1.0", "[1.0]"), ("1.0", '"1"'), (",", ",,"), ("]", "")]
    ),
    st.booleans(),
)
def test_json_reads_the_same_in_parts(values, indent, damage, bare):
    data = np.where(np.isnan(values), None, values).tolist()
    text = json.dumps(data if bare else {"data": data, "white": 9}, indent=indent).replace(*damage, 1)
    with reader(_CHARACTERS=20, _LONGEST_WHOLE_LINE=24):
        expected = spelled(outcome(text, layout="chw"))
        with reader(_LARGEST_PARSED_WHOLE=0):
            assert spelled(outcome(text, layout="chw")) == expected


@st.composite
def suspicious_matrices(draw):
    """Those that look like a list of points, or begin like pandas' header."""
    if draw(st.booleans()):
        xs, ys = (draw(st.lists(st.integers(-9, 9), min_size=2, max_size=4, unique=True)) for _ in "xy")
        rows = draw(st.permutations(list(itertools.product(xs, ys))))
        return np.array([[x + draw(st.sampled_from([0, 0, 0, 0.001])), y, 7] for x, y in rows])
    width = draw(st.integers(2, 4))
    cells = st.sampled_from([0.5, 1.5, 2.001, 3, np.nan, 1e-9, 1e20])
    return np.array([range(width), *draw(st.lists(st.lists(cells, min_size=width, max_size=width), max_size=4))], float)


@given(
    suspicious_matrices(),
    st.sampled_from(["dat", "csv", "tsv", "csv.gz", "asc", "xyz"]),
    st.sampled_from([None, 2]),
    st.booleans(),
)
def test_a_matrix_that_looks_like_something_else_reads_back(values, extension, decimals, in_strips):
    with (
        mock.patch("poolconv.formats.text.write._LARGEST_HELD", 0 if in_strips else 10**9),
        mock.patch("poolconv.runtime.strips.strip_height", lambda frame: 1),
    ):
        poolconv.write(f"a.{extension}", values, overwrite=True, decimals=decimals)
    expected = values if decimals is None else np.where(values < 1e9, values.round(decimals), values)
    assert_same(poolconv.read(f"a.{extension}"), expected)


def test_only_a_matrix_that_needs_it_is_marked():
    for name, values, start in [
        ("a.csv", [[0, 1, 2], [3, 4, 5]], "0,1,2\n"),
        ("b.csv", [[0, 1, 2], [0.5, 1.5, 2.5]], "0.0,1.0,2.0\n0.5"),
        ("c.dat", np.arange(27).reshape(9, 3), "0 1 2\n"),
        ("d.dat", [[x, y, 1] for x in range(3) for y in range(3)], "# poolconv matrix\n0 0 1\n"),
    ]:
        poolconv.write(name, values)
        assert Path(name).read_text().startswith(start)


@pytest.mark.parametrize("header", ["", "a\tb\tc\n"])
def test_a_column_that_fills_late_stays_in_its_place(header):
    values = read_text(header + "\t1\t2\n" * 50_000 + "5\t\t2\n")
    assert_same(values[[0, -1]], [[np.nan, 1, 2], [5, np.nan, 2]])


def test_tabs_that_line_numbers_up_may_vary_late():
    assert_same(read_text("1\t\t2\n" * 50 + "123456789\t4\n")[-2:], [[1, 2], [123456789, 4]])
    with pytest.raises(DataError, match="line 51"):
        read_text("1\t\t2\n" * 50 + "123456789\t4\n5\t6\t7\n")


def test_a_late_number_among_names_is_an_error():
    with pytest.raises(DataError, match="line 30001: '17'"):
        read_text("north,1,2\n" * 30_000 + "17,3,4\n" + "south,1,2\n" * 500)
