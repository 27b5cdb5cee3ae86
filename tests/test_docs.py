"""The docs say what is so."""

import ast
import doctest
import os
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, ROOT, SAMPLES, assert_close, random_values
from scipy import ndimage

from poolconv import Pipeline, apply

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands_in(text):
    """Each command of the console blocks, with the output shown under it."""
    for block in re.findall(r"```console\n(.*?)```", text, re.DOTALL):
        yield from re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)


def output_of(command):
    path = f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(
        ["bash", "-c", command], env=os.environ | {"PATH": path, "LC_ALL": "C.UTF-8"}, **options
    ).stdout


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```console" in page.read_text()], ids=lambda page: page.name
)
def test_commands_print_what_is_shown(page):
    shutil.copytree(SAMPLES, "sample_images")
    for command, shown in commands_in(page.read_text()):
        if "gnuplot" not in command or shutil.which("gnuplot"):
            assert output_of(command) == shown, command


def test_python_examples():
    shutil.copytree(SAMPLES, "sample_images")
    failed, tried = doctest.testfile(str(ROOT / "docs" / "python.md"), module_relative=False)
    assert tried and not failed


def test_generated_pages_are_current():
    for path, text in runpy.run_path(str(ROOT / "scripts" / "generate_docs.py"))["pages"]():
        assert path.read_text() == text, "run make docs"


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def equivalents(section):
    text = (ROOT / "docs" / "equivalents.md").read_text().split(f"## {section}")[1].split("\n## ")[0]
    return re.findall(r"^\| `(.*)` \| `(.*)` \|$", text, re.MULTILINE)


@pytest.mark.parametrize(("call", "stages"), equivalents("SciPy"))
def test_scipy_equivalents(call, stages):
    x, k = random_values((12, 14), float), random_values((3, 4), float, 1) / 100
    np.save("k.npy", k)
    assert_close(apply(x, stages), eval(call, {"ndimage": ndimage, "np": np, "x": x, "k": k}), x, 10)


@pytest.mark.parametrize(("call", "stages"), equivalents("PyTorch"))
def test_pytorch_equivalents(call, stages):
    torch = pytest.importorskip("torch")
    arrays = {
        name: random_values(shape, float) for name, shape in {"x": (1, 4, 12, 14), "w": (6, 2, 3, 3), "b": 6}.items()
    }
    for name, values in arrays.items():
        np.save(name, values)
    expected = eval(call, {"F": torch.nn.functional} | {name: torch.tensor(values) for name, values in arrays.items()})
    assert_close(
        apply(arrays["x"], stages).squeeze(), expected.numpy().squeeze(), arrays["x"], 1000 if "conv" in call else 1
    )


def test_imagemagick_equivalents_parse():
    assert [str(Pipeline(stages)) for _, stages in equivalents("ImageMagick")][-1] == "rotate:90"


LAYERS = (
    "errors deferred records value_kinds model settings runtime formats engine stages pipeline planner job "
    "replanning report batch api cli"
)


def test_imports_go_one_way():
    rank = {name: index for index, name in enumerate(LAYERS.split())}
    source = ROOT / "src" / "poolconv"
    for path in source.rglob("*.py"):
        layer = path.relative_to(source).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if layer in rank and isinstance(node, ast.ImportFrom) and node.module.startswith("poolconv."):
                assert rank[node.module.split(".")[1]] <= rank[layer], f"{path.name} imports {node.module}"
