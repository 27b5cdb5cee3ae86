"""A quicker typing.NamedTuple. A command declares some 80 of these, and compiling their annotations, as that one
does, would take a twentieth of its start."""

from collections import namedtuple
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

__all__ = ["NamedTuple"]


class _Declaring(type):
    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
        if not bases:
            return super().__new__(cls, name, bases, body)
        fields = body["__annotations__"]
        defaults = [body.pop(field) for field in fields if field in body]
        record = namedtuple(name, fields, defaults=defaults)  # type: ignore[misc]
        for key, value in (body | {"_replace": _replacing(list(fields))}).items():
            setattr(record, key, value)
        return record


def _replacing(fields: list[str]) -> Callable[..., Any]:
    """Twice as fast as the usual `_replace`, which a small file goes through a dozen times."""
    places = {field: place for place, field in enumerate(fields)}

    def replace(record: tuple[Any, ...], /, **changes: Any) -> Any:
        values = list(record)
        for field in changes:
            values[places[field]] = changes[field]
        return tuple.__new__(type(record), values)

    return replace


if TYPE_CHECKING:
    from typing import NamedTuple
else:
    NamedTuple = _Declaring("NamedTuple", (), {})
