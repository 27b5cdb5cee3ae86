"""typing.NamedTuple without its checks of the annotations. A command declares some 80 of these, and compiling their
annotations would take a twentieth of its start."""

from collections import namedtuple
from typing import TYPE_CHECKING, Any

__all__ = ["NamedTuple"]


class _Declaring(type):
    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
        if not bases:
            return super().__new__(cls, name, bases, body)
        fields = body["__annotations__"]
        defaults = [body.pop(field) for field in fields if field in body]
        record = namedtuple(name, fields, defaults=defaults)  # type: ignore[misc]
        for key, value in body.items():
            setattr(record, key, value)
        return record


if TYPE_CHECKING:
    from typing import NamedTuple
else:
    NamedTuple = _Declaring("NamedTuple", (), {})
