"""Record the resume state that the poolconv on the path writes for some commands, as a fixture for later versions.

The state holds digests of each input's path and times, which no copy can have. So those are recorded beside it.

    python scripts/record_resume_state.py > tests/resume-0.1.0.json
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

FILES = {"in/a.dat": "1 2 3 4\n5 6 7 8\n", "in/b.dat": "9 8 7 6\n5 4 3 2\n", "k.dat": "1 -1\n"}
COMMANDS = [
    "maxpool",
    "conv:@k.dat conv:1,2/3,4:pad=same avgpool:1x2:ceil gaussian:1.5 --to csv --decimals 2 --report out/r",
    "--frame 1 --layout hwc --decimal-comma --skip-rows 0 --skip-cols 0 --shape 4x2 --max-cells 999",
    "--nodata 7 --missing skip --white 255 --alpha data --keep-metadata --bare --quality 90",
    "--nodata -0.5 --white 9.5 --to pgm --depth 16 --range 0,10 --quality 80 --compression 3",
    "--to pgm --depth 8 --range stretch",
]


def recorded(command: str) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.mkdir("in")
        for name, text in FILES.items():
            Path(name).write_text(text)
        subprocess.run([sys.executable, "-m", "poolconv", "in", "-o", "out", "-q", *command.split()], check=True)
        files = {
            str(path): {
                "content": path.read_bytes().decode("latin-1"),
                "mtime": path.stat().st_mtime_ns,
                "ctime": path.stat().st_ctime_ns,
            }
            for path in sorted(Path().rglob("*"))
            if path.is_file()
        }
        return {"command": command, "folder": os.getcwd(), "files": files}


print("[\n" + ",\n".join(json.dumps(recorded(command)) for command in COMMANDS) + "\n]")
