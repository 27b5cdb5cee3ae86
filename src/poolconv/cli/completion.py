"""Shell completion for stage names, their keys and values, and paths."""

from __future__ import annotations

import glob
import os
import re

from click.shell_completion import BashComplete, CompletionItem, add_completion_class, split_arg_string

from poolconv.stages import STAGES, is_stage_word
from poolconv.value_kinds import FLAG


def complete_word(incomplete: str) -> list[CompletionItem]:
    if ":" in incomplete and is_stage_word(incomplete):
        done, _, piece = incomplete.rpartition(":")
        return [CompletionItem(f"{done}:{each}") for each in _pieces(done, piece) if each.startswith(piece)]
    stages = complete_stage(incomplete)
    return (
        stages + [CompletionItem(path) for path in _paths(incomplete)]
        if stages
        else [CompletionItem(incomplete, "file")]
    )


def complete_stage(incomplete: str) -> list[CompletionItem]:
    return [CompletionItem(name, help=stage.summary) for name, stage in STAGES.items() if name.startswith(incomplete)]


def _pieces(done: str, piece: str) -> list[str]:
    name, *given = done.split(":")
    stage = STAGES[name]
    lead, at, path = piece.partition("@")
    if at:
        return [f"{lead}@{each}" for each in _paths(path)]
    key, equals, _ = piece.partition("=")
    if equals:
        return [f"{key}={word}" for word in stage.parameters[key].kind.words] if key in stage.parameters else []
    used = {each.partition("=")[0] for each in given}
    keys = [
        key if each.kind is FLAG else f"{key}="
        for key, each in stage.parameters.items()
        if key not in used and not each.positional
    ]
    return [*(stage.positional.kind.words if stage.positional and not given else ()), *keys]


def _paths(start: str) -> list[str]:
    return sorted(
        os.path.join(path, "") if os.path.isdir(path) else path for path in glob.glob(glob.escape(start) + "*")
    )


@add_completion_class
class _Bash(BashComplete):
    """Bash breaks words at : and =, which stage words are full of. So this reads the line itself, and answers with
    only the part that Bash will replace."""

    source_template = """\
%(complete_func)s() {
    local IFS=$'\\n' reply
    COMPREPLY=()
    for reply in $(POOLCONV_LINE="${COMP_LINE:0:COMP_POINT}" %(complete_var)s=bash_complete "$1"); do
        case $reply in
            plain,*[=/]) compopt -o nospace 2>/dev/null; COMPREPLY+=("${reply#*,}") ;;
            plain,*) COMPREPLY+=("${reply#*,}") ;;
            *) compopt -o default 2>/dev/null ;;
        esac
    done
}
if type compopt >/dev/null 2>&1; then
    complete -F %(complete_func)s %(prog_name)s
else  # macOS's Bash 3 cannot change these for one reply
    complete -o nospace -o default -F %(complete_func)s %(prog_name)s
fi
"""

    def source(self) -> str:
        return self.source_template % self.source_vars()  # without click's warning about Bash 3

    def get_completion_args(self) -> tuple[list[str], str]:
        if "POOLCONV_LINE" not in os.environ:
            return super().get_completion_args()
        words = split_arg_string(os.environ["POOLCONV_LINE"] + "\0")  # the mark keeps an empty last word
        return words[1:-1], words[-1][:-1]

    def format_completion(self, item: CompletionItem) -> str:
        if "POOLCONV_LINE" not in os.environ or item.type != "plain":
            return super().format_completion(item)
        typed = self.get_completion_args()[1]
        if typed.startswith("--") and "=" in typed:  # click offers an option's values without its name
            typed = typed.partition("=")[2]
        kept = max(typed.rfind(":"), typed.rfind("=")) + 1
        return "plain," + re.sub(r"([^\w@%+=:,./-])", r"\\\1", item.value[kept:])
