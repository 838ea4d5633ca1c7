"""Leave alone the arguments that need no conversion.

Typer hands every value to pydantic, even text and flags that were not given. Loading that takes a
sixth of a command's time, and 8 MB of a scheduler's memory.
"""

from typing import Any


def converting_only_if_needed(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        parameter.get_runtime_param = _Converter
    return parameters


class _Converter:
    """It asks Typer's own only for what is not ready, such as a typed number or choice."""

    def coerce(self, value: Any, param: Any, ctx: Any) -> Any:
        wanted = param.type_descriptor.validation_annotation
        if value is None or type(value) is wanted:
            return value
        if wanted == list[str]:
            return list(value)
        return type(param).get_runtime_param(param).coerce(value, param=param, ctx=ctx)
