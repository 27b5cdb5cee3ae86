"""Checking a folder's sidecars before any work.

Which ones a result needs depends on what its input holds. So an input is opened ahead of its turn, though only where
something stands in the way of a sidecar that its result might need.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress

from poolconv.batch.inputs import Input
from poolconv.batch.work import Task, extension_for
from poolconv.errors import DataError, PoolconvError
from poolconv.formats.sidecars.names import binding_names
from poolconv.formats.sidecars.replace import Permission, changes, why_untouchable
from poolconv.formats.sidecars.write import Sidecars, split_off
from poolconv.job import Job
from poolconv.records import NamedTuple


class SidecarCheck(NamedTuple):
    job: Job
    permission: Permission
    place: Callable[[str], str]
    task: Callable[[Input], Task]
    outputs: Mapping[str, Input | str]  # what each place is written for; the report and the journal have no input
    occupied: Collection[str]  # the folders that already hold sidecars

    def run(self, is_done: Callable[[Task], object]) -> None:
        tasks = dict(self._with_neighbours())
        readers = Counter(place for target in tasks for place in set(map(self.place, binding_names(target))))

        def is_shared(name: str) -> bool:
            return readers[self.place(name)] > 1 or self.place(name) in self.outputs

        for target, task in tasks.items():
            contested = any(is_shared(name) or self._is_in_the_way(name, target) for name in binding_names(target))
            if not contested or is_done(task) or not (sidecars := self._needed(task, target)):
                continue
            if shared := next(filter(is_shared, sidecars.contents), None):
                raise DataError(
                    f"{task.source}: its result needs {shared}, which would also belong to another output",
                    "rename a file, or run them apart with --glob",
                )
            changes(target, sidecars, self.permission)

    def _with_neighbours(self) -> Iterator[tuple[str, Task]]:
        """The outputs that may have old sidecars beside them, or another output of a like name."""
        stems = Counter(map(_up_to_the_first_dot, self.outputs))
        for place, item in self.outputs.items():
            has_namesake = stems[_up_to_the_first_dot(place)] > 1
            if isinstance(item, Input) and (has_namesake or self.occupied):
                task = self.task(item)
                if task.target and (has_namesake or os.path.dirname(task.target) in self.occupied):
                    yield task.target, task

    def _is_in_the_way(self, name: str, target: str) -> bool:
        return os.path.lexists(name) and why_untouchable(name, target, self.permission) is not None

    def _needed(self, task: Task, target: str) -> Sidecars | None:
        with suppress(PoolconvError), self.job.open(task.source) as source:  # a bad input fails in its turn
            result = self.job.result(source)
            return split_off(result, target, extension_for(task, result))[1]
        return None


def _up_to_the_first_dot(path: str) -> str:
    """Of its name, which is what a file has in common with all its sidecars."""
    folder, separator, name = path.rpartition(os.sep)
    return folder + separator + name.partition(".")[0]
