"""Very long lines, and gzip."""

import gzip
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same, names_in, random_values, run

import poolconv
from poolconv import DataError
from poolconv.runtime.memory import Growing


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("before", "separator", "after"), [("", " ", ""), ("", ",", "\n"), ('{"data": [[', ", ", "]]}"), ("[[", " ", "]]")]
)
def test_memory_follows_the_cells_and_not_the_line(before, separator, after):
    thousand = separator.join(f"{index}.5" for index in range(1000))
    Path("a.dat").write_text(before + separator.join([thousand] * 4000) + after)
    script = "import poolconv; a = poolconv.read('a.dat'); print(a.shape, a.mean(), open('/proc/self/status').read())"
    report = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert report.startswith("(1, 4000000) 500.0 ")
    assert int(re.search(r"VmHWM:\s*(\d+) kB", report)[1]) < 200_000


@pytest.mark.parametrize("extension", ["dat", "csv", "json", "asc", "xyz"])
def test_gzip_in_and_out(extension):
    values = random_values((5, 4), float)
    poolconv.write(f"a.{extension}", values)
    poolconv.write(f"a.{extension}.gz", values)
    packed = Path(f"a.{extension}.gz").read_bytes()
    assert gzip.decompress(packed) == Path(f"a.{extension}").read_bytes()
    assert_same(poolconv.read(f"a.{extension}.gz"), values)


@pytest.mark.parametrize("rows", [2, 100_000])
def test_damaged_gzip_is_an_error(rows):
    packed = gzip.compress(b"1 2\n" * rows)
    for damaged in (packed[:-1], packed[:-8], packed[: len(packed) // 2], packed[:-6] + b"\xff\xff" + packed[-4:]):
        Path("a.gz").write_bytes(damaged)
        with pytest.raises(DataError, match="damaged or truncated"):
            poolconv.read("a.gz")


@pytest.mark.parametrize(
    ("start", "filler", "max_cells", "message"),
    [
        (b"", b"1 2\n", 10**6, "--max-cells"),
        (b"", b"1 ", 10**6, "--max-cells"),
        (b"[[", b"1,", 10**6, "--max-cells"),
        (b"1\n# ", b"x", 1000, "--max-cells"),
        (b"", b"\n", None, "no rows"),
        (b"", b"word\n", None, "no rows"),
        (b"1\n2\n3\n", b"\n", None, "without a number"),
        (b"1\n2\n3\n", b" ", None, "without a number"),
        (b"", b"1", None, "too long"),
        (b'{"a": "', b"x", None, "hardly any numbers"),
    ],
)
def test_a_gzip_bomb_is_refused_quickly(start, filler, max_cells, message):
    """Each would unpack to 10 GB."""
    Path("a.gz").write_bytes(gzip.compress(start) + gzip.compress(filler * (10**7 // len(filler))) * 1000)
    began = time.process_time()
    with pytest.raises(DataError, match=message):
        poolconv.read("a.gz", max_cells=max_cells)
    assert time.process_time() - began < 3


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(("shape", "layout"), [((5, 2, 100, 200), "chw"), ((5, 200, 200), "nhw")])
def test_the_limit_on_cells_is_for_each_frame_of_json(indent, shape, layout):
    values = random_values(shape, "uint16")
    Path("a.json").write_text(json.dumps(values.tolist(), indent=indent))
    assert_same(poolconv.read("a.json", layout=layout, max_cells=40_000), values)
    with pytest.raises(DataError, match="--max-cells"):
        poolconv.read("a.json", layout=layout, max_cells=39_999)


def test_gzip_in_pipes_and_folders():
    packed = gzip.compress(b"1 2\n") + gzip.compress(b"3 4\n")
    assert run("maxpool:2", stdin=packed).out == "4\n"
    Path("in").mkdir()
    Path("in/a.dat.gz").write_bytes(packed)
    run("in", "maxpool:2", "-o", "out/")
    assert "a.dat.gz" in names_in("out")
    assert gzip.decompress(Path("out/a.dat.gz").read_bytes()) == b"4\n"


@pytest.mark.parametrize("piece", [8, 40_000, 3_000_000])
def test_the_buffer_of_numbers_keeps_them_as_it_moves_and_grows(piece):
    values, buffer = np.arange(min(2_000_000, 40_000 * piece), dtype=float), Growing()
    for start in range(0, len(values), piece):
        buffer.add(np.append(values[start : start + piece], -1).data)
        buffer.size -= 8
    assert_same(buffer.floats(), values)
