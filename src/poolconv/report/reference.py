"""--list, --describe and the reference page, all from the stages' declarations."""

from __future__ import annotations

import textwrap
from itertools import zip_longest

from poolconv.report.tables import aligned
from poolconv.stages import STAGES, Stage
from poolconv.stages.declare import REQUIRED, Parameter, SameAs


def families() -> dict[str, list[Stage]]:
    found: dict[str, list[Stage]] = {}
    for stage in STAGES.values():
        found.setdefault(stage.family, []).append(stage)
    return found


def listing() -> str:
    width = max(map(len, STAGES))
    groups = [
        f"{title}\n" + aligned([(stage.name.ljust(width), stage.summary) for stage in stages], "  ")
        for title, stages in families().items()
    ]
    return "\n\n".join([*groups, "poolconv --describe STAGE shows a stage's parameters and an example."])


def description(stage: Stage) -> str:
    parts = [f"{synopsis(stage)}\n\n" + textwrap.fill(f"{stage.summary} {stage.details}", 100)]
    if stage.parameters:
        width = max(map(len, stage.parameters)) + 4
        lines = (
            textwrap.fill(
                f"  {key}".ljust(width) + f"{each.meaning}: {each.kind.allowed} ({_default(each, 'default: ')})",
                100,
                subsequent_indent=" " * width,
            )
            for key, each in stage.parameters.items()
        )
        parts.append("Parameters\n" + "\n".join(lines))
    return "\n\n".join([*parts, "Example\n" + textwrap.indent(_worked_example(stage), "  ")])


def markdown() -> str:
    """The stages' part of docs/stages.md."""
    parts = []
    for title, stages in families().items():
        parts.append(f"## {title}")
        for stage in stages:
            parts += [f"### {stage.name}", f"{stage.summary} {stage.details}".strip(), f"`{synopsis(stage)}`"]
            rows = [
                f"| `{key}` | {each.meaning} | {each.kind.allowed} | {_default(each)} |"
                for key, each in stage.parameters.items()
            ]
            if rows:
                parts.append("\n".join(["| Key | Meaning | Values | Default |", "|---|---|---|---|", *rows]))
            parts.append(f"```text\n{_worked_example(stage)}\n```")
    return "\n\n".join(parts) + "\n"


def synopsis(stage: Stage) -> str:
    words = [stage.name]
    for key, each in stage.parameters.items():
        word = f":{key.upper()}" if each.positional else f":{key.upper() if each.any_key else key}="
        words.append(word if each.default is REQUIRED else f"[{word}]")
    return "".join(words)


def _default(parameter: Parameter, label: str = "") -> str:
    default = parameter.default
    if default is REQUIRED or default is None:
        return "optional" if default is None else "required"
    return label + (f"the {default.name}" if isinstance(default, SameAs) else parameter.kind.show(default))


def _worked_example(stage: Stage) -> str:
    given, result = _drawn(stage.example.given), _drawn(stage.example.result)
    arrow = [f"-- {stage.example.words} -->"]
    return aligned(list(zip_longest(given, arrow, result, fillvalue="")))


def _drawn(grid: str) -> list[str]:
    kind, blocks = ("frame", grid.split("||")) if "||" in grid else ("channel", grid.split("|"))
    width = max(len(cell) for cell in grid.split())
    lines = []
    for number, block in enumerate(blocks, 1):
        if len(blocks) > 1:
            lines.append(f"({kind} {number})")
        lines += [" ".join(cell.rjust(width) for cell in row.split()) for row in block.split("/")]
    return lines
