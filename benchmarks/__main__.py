"""python -m benchmarks [SECTION]... [--photo FILE] [--runs N] [--only TEXT]"""

import argparse
import compileall
from pathlib import Path

from benchmarks import commands, engine, scale, stages
from benchmarks.harness import Bench, describe_machine

SECTIONS = {"commands": commands.run, "engine": engine.run, "stages": stages.run, "scale": scale.run}

parser = argparse.ArgumentParser(description="Races poolconv against its peers, and checks that their results agree.")
parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; all by default")
parser.add_argument("--photo", type=Path, help="the photograph that inputs are made from; by default, a mosaic")
parser.add_argument("--runs", type=int, default=7, help="timed runs of each contender")
parser.add_argument("--only", default="", help="run only the jobs whose name holds this text")
arguments = parser.parse_args()
bench = Bench(arguments.photo, arguments.runs, arguments.only)
compileall.compile_dir("src", quiet=1)  # as installing does; an editable install leaves it to chance
print(describe_machine())
for section in arguments.sections or SECTIONS:
    print(f"\n## {section}\n")
    SECTIONS[section](bench)
