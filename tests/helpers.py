import os
import resource
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import poolconv

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_images"
CORPUS = Path(os.environ.get("POOLCONV_CORPUS", ROOT.parent / "shared" / "corpus")).absolute()
COMMAND = str(Path(sys.executable).parent / "poolconv")
TYPES = ["uint8", "uint16", "int16", "float32", "float64"]

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus of public files is absent")


def run(*args, stdin=b"", status=0, limits=None):
    """The real command. Checks its exit status, and that it met nothing unexpected."""

    def set_limits():
        for name, value in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))

    result = subprocess.run(
        [COMMAND, *map(str, args)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        timeout=120,
        preexec_fn=set_limits if limits else None,
    )
    result.out, result.err = result.stdout.decode(errors="replace"), result.stderr.decode()
    assert result.returncode == status, result.err
    assert "Traceback" not in result.err and "unexpected" not in result.err, result.err
    return result


def read_to_the_end(descriptor):
    """One read of a terminal may give only part of what was written. Linux reports its end as an error."""
    seen = b""
    with suppress(OSError):
        while data := os.read(descriptor, 65536):
            seen += data
    os.close(descriptor)
    return seen


def convert(source, target, stages="", **options):
    """What the command does to one file, without the cost of a process. Returns the notes."""
    from poolconv.formats.outputs import Outputs
    from poolconv.formats.registry import format_for
    from poolconv.job import Job
    from poolconv.pipeline import parse
    from poolconv.settings import Settings

    job = Job(parse([(word, "") for word in stages.split()]), Settings.checked(**options))
    with Outputs(overwrite=True) as outputs, job.open(str(source)) as inputs:
        notes = outputs.write_grid(job.result(inputs), str(target), format_for(str(target), None), job.save)
    return [note.text for note in notes]


def read_text(content, **options):
    Path("grid.dat").write_bytes(content.encode() if isinstance(content, str) else content)
    return poolconv.read("grid.dat", **options)


def read_hwc(path, **options):
    values = np.asarray(poolconv.read(path, layout="hwc", **options))
    return values[..., None] if values.ndim == 2 else values


def random_values(shape, dtype, seed=0):
    random = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return (random.normal(size=shape) * 100).astype(dtype)
    limits = np.iinfo(dtype)
    return random.integers(max(limits.min, -(10**9)), min(limits.max, 10**9), shape, dtype, endpoint=True)


def assert_close(actual, expected, given, gain=1):
    """Within 1e-12 (float64) or 1e-5 (float32) of the values' size times the kernel's absolute sum."""
    assert actual.shape == expected.shape
    size = np.abs(np.nan_to_num(given.astype(float), posinf=0, neginf=0)).max()
    tolerance = 1e-12 if np.result_type(given.dtype, np.float32) == np.float64 else 1e-5
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * size * gain)


def assert_same(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_array_equal(actual, expected)


@contextmanager
def strips_of(height):
    with mock.patch("poolconv.runtime.strips.strip_height", lambda frame: height):
        yield


def peak_memory(work):
    """The most that `work` allocates, but for buffers that are never touched and so never resident."""
    with (
        mock.patch("poolconv.runtime.threads.prepare_heap"),
        mock.patch("poolconv.runtime.memory.Growing._enlarge"),  # tracemalloc cannot see mapped pages
        poolconv.runtime.threads.running(2),
    ):
        tracemalloc.start()
        try:
            work()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()


def names_in(folder="."):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if not path.is_dir())
