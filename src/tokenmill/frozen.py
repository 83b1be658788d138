"""Dataclasses that are not changed once they are made, and that are quick to define.

`dataclass(frozen=True)` compiles up to six methods for each class, which came to a sixth of the
time of a small job. These compile only `__init__`, and share the rest. It is mypy that refuses an
assignment to a field, so a public class takes `dataclass(frozen=True)` instead.
"""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

Class = TypeVar("Class", bound=type)


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def frozen(cls: Class) -> Class:
    """Make a dataclass whose instances are equal only to themselves."""
    made: Any = dataclass(cls, eq=False, repr=False)
    made.__repr__ = vars(cls).get("__repr__", _repr)
    return cls


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen_value(cls: Class) -> Class:
    """Make a dataclass whose instances are compared and hashed by their fields."""
    made: Any = frozen(cls)
    key = attrgetter("__class__", *(each.name for each in fields(made) if each.compare))

    def is_equal(self: object, other: object) -> Any:
        return key(self) == key(other) if type(self) is type(other) else NotImplemented

    made.__eq__ = is_equal
    made.__hash__ = lambda self: hash(key(self))
    return cls


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
