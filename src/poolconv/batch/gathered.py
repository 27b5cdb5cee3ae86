"""Results that go to no folder: JSON lines on a stream, or nowhere if only reports are wanted."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from poolconv.batch.inputs import Input
from poolconv.batch.work import UNSAVED, Outcome, Task
from poolconv.runtime.files import writing


class Lines:
    def __init__(self, path: str) -> None:
        self.path = path

    def task(self, item: Input) -> Task:
        return Task(item.path, None, "json")

    @contextmanager
    def receiving(self, own_prefix: str) -> Iterator[None]:
        with writing(self.path, overwrite=False) as self.file:
            yield

    def take(self, outcome: Outcome) -> None:
        self.file.write(outcome.payload)
        self.file.flush()


class Nowhere:
    def task(self, item: Input) -> Task:
        return Task(item.path, None, UNSAVED)

    def receiving(self, own_prefix: str) -> AbstractContextManager[None]:
        return nullcontext()

    def take(self, outcome: Outcome) -> None:
        pass
