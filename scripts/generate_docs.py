"""Writes the parts of docs/ that derive from the stages' declarations, and the pictures that the docs show."""

import subprocess
import sys
from pathlib import Path

from poolconv.report.reference import families, markdown

ROOT = Path(__file__).parent.parent
MARK = "<!-- `make docs` writes the rest of this page. -->\n\n"

# Where a stage's worked example would show little on a picture.
SHOWCASE = {
    "adaptive-maxpool": "adaptive-maxpool:12x16",
    "adaptive-avgpool": "adaptive-avgpool:12x16",
    "blurpool": "blurpool:11:stride=6",
    "conv": "gray conv:1,0/0,-1",
    "filter": "filter:1,1,1,1,1,1,1,1,1,1,1:divide=sum",
    "gaussian": "gaussian:3",
    "dog": "gray dog:2",
    "unsharp": "unsharp:3",
    "laplacian": "gray laplacian:1.5",
    "relu": "gray sobel:x relu",
    "abs": "gray sobel:x abs",
    "scale": "scale:0.5",
    "clip": "clip:80,180",
    "threshold": "gray threshold:otsu",
    "normalize": "gray normalize",
    "colormap": "gray colormap:viridis",
    "shift": "shift:20,40:border=wrap",
    "pad": "pad:40:border=reflect",
    "crop": "crop:width=128:height=96:top=40:left=40",
    "resize": "resize:width=32",
    "thumbnail": "thumbnail:64",
    "bilateral": "bilateral:3:spread=60",
    "tophat": "tophat:15",
    "contrast": "scale:0.5 contrast",
    "montage": "montage:gap=8",
    "add": "add:80,40,0",
    "subtract": "dilate:5 subtract:input",
    "multiply": "multiply:1,0.8,0.5",
    "divide": "gray as:g gaussian:8 as:ground use:g divide:ground",
    "calc": "gray as:g sobel:x as:dx use:g sobel:y calc:atan2(x,dx)",
    **{name: f"{name}:6" for name in ("maxpool", "minpool", "avgpool", "medianpool", "modepool")},
    **{name: f"gray {name}:6" for name in ("sumpool", "stdpool", "lppool")},
    **{name: f"{name}:7" for name in ("box", "median", "erode", "dilate", "open", "close")},
    **{name: f"gray {name}" for name in ("std", "sobel", "scharr", "prewitt", "canny")},
}
NOT_PICTURED = ("project", "flatten", "as", "use", "concat", "cast", "to-rgb")


def showcase():
    for title, stages in families().items():
        yield (
            title,
            {
                each.name: SHOWCASE.get(each.name, each.example.words)
                for each in stages
                if each.name not in NOT_PICTURED
            },
        )


def gallery():
    parts = []
    for title, stages in showcase():
        cells = [f"![{name}](images/{name}.png)<br>`{words}`" for name, words in stages.items()]
        rows = [" | ".join([*cells[start : start + 3], "", ""][:3]) for start in range(0, len(cells), 3)]
        parts.append("\n".join([f"## {title}\n", "| | | |", "|---|---|---|", *(f"| {row} |" for row in rows)]))
    return "\n\n".join(parts) + "\n"


def pages():
    """Each page as it should be."""
    for name, text in (("stages", markdown()), ("gallery", gallery())):
        path = ROOT / "docs" / f"{name}.md"
        yield path, path.read_text().partition(MARK)[0] + MARK + text


def draw(source, *args):
    command = [sys.executable, "-m", "poolconv", ROOT / "sample_images" / source, *args, "-qf"]
    subprocess.run(command, cwd=ROOT / "docs" / "images", check=True)


def main():
    for path, text in pages():
        path.write_text(text)
    (ROOT / "docs" / "images").mkdir(exist_ok=True)
    draw("shapes.png", "gray", "sobel:x", "maxpool:8", "--sheet", "sheet.png")
    draw("sample.dat", "maxpool:2:stride=1", "conv:1,-2", "--sheet", "sheet-grid.png")
    for _, stages in showcase():
        for name, words in stages.items():
            scale = ["--range", "stretch"] if words.startswith("gray ") else []
            size = "resize:height=192:method=nearest"
            draw("shapes.png", *words.split(), size, *scale, "--compression", "9", "-o", f"{name}.png")


if __name__ == "__main__":
    main()
