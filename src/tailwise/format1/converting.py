"""What the tables of conversions share."""

from collections.abc import Callable
from typing import Any

#: By the name that format 1 gives a class: what takes its fields, and makes today's object.
Converters = dict[str, Callable[..., Any]]


def estimator(cls: type) -> Callable[..., Any]:
    """Return the converter of an estimator, whose learned fields end in an underscore."""

    def convert(**fields: Any) -> Any:
        model = cls(**{name: value for name, value in fields.items() if not name.endswith("_")})
        vars(model).update(fields)
        return model

    return convert
