"""What a batch says on standard error: its progress, its failures, and a summary with each kind of note once."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from poolconv.batch.work import Outcome
from poolconv.cli.idle import idle_options
from poolconv.cli.request import Request
from poolconv.cli.terminal import Progress, complain, say
from poolconv.errors import counted
from poolconv.formats.saving import Note
from poolconv.runtime.files import output_name

_RANGE_ADVICE = {
    "clipped": "values were clipped in {files}; --range LO,HI gives all files one scale that holds them",
    "stretched": "values were stretched in {files}, each by its own range; --range LO,HI gives all files one scale",
}


def _subject(note: Note) -> str:
    """Notes on one subject are told once for all files. They may differ in their numbers and in what they quote."""
    return note.kind if note.kind in _RANGE_ADVICE else re.sub(r"\d[\d.,e+-]*|(?<!\w)'[^']*'", "", note.text)


class Tally:
    def __init__(self, request: Request, total: int) -> None:
        self.request, self.total = request, total
        self.progress = Progress("files", request.quiet)
        self.statuses: Counter[str] = Counter()
        self.differing = 0  # from their references
        self.noted: Counter[str] = Counter()  # files, by kind of note
        self.examples: dict[str, str] = {}
        self.remarks: list[str] = []  # on the run as a whole
        self.read: set[str] = set()
        self.written: set[str] = set()

    def count(self, status: str, outcome: Outcome) -> None:
        self.statuses[status] += 1
        if outcome.error:
            self.progress.close()
            complain(outcome.error)
        else:
            self.differing += outcome.finding.differs
            self.read.update(outcome.read)
            self.written.add(outcome.written)
            for kind, text in {_subject(note): note.text for note in (*outcome.notes, *outcome.finding.notes)}.items():
                self.noted[kind] += 1
                self.examples.setdefault(kind, f"{outcome.task.source}: {text}")
        skipped = self.statuses["skipped"]  # they take no time, and would flatter the rate
        self.progress.show(self.statuses.total() - skipped, self.total - skipped)

    def stacked(self, path: str, extension: str, notes: Iterable[Note]) -> None:
        self.written = {extension}
        self.remarks += [f"{output_name(path)}: {note.text}" for note in notes]

    def name_idle_options(self) -> None:
        if self.statuses["done"] == self.total:  # otherwise an option may be meant for a file that was not done
            self.remarks += idle_options(self.request, self.read, self.written - {""})

    def summarise(self, remark: str) -> None:
        if self.request.quiet:
            return
        for kind, count in self.noted.items():
            if kind in _RANGE_ADVICE:
                say(_RANGE_ADVICE[kind].format(files=counted(count, "file")))
            else:
                others = f" (and likewise {counted(count - 1, 'other file')})" if count > 1 else ""
                say(self.examples[kind] + others)
        for line in self.remarks:
            say(line)
        counts = [f"{self.statuses[status]:,} {status}" for status in ("done", "skipped", "failed")]
        if self.request.writes_result:
            counts.append(f"{self.noted['clipped']:,} clipped")
        if self.request.compare:
            counts.append(f"{self.differing:,} different")
        say("; ".join(filter(None, (", ".join(counts), remark))))
