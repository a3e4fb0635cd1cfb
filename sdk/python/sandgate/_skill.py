"""The `tool` decorator, and the table that it fills."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from . import _docstring
from ._shapes import Shape, parameters_of
from ._values import Failure, Json, Tool

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Registered:
    tool: Tool
    function: Callable[..., Any]
    parameters: Shape

    def call(self, arguments: Json) -> object:
        try:
            parsed = self.parameters.parse(arguments)
        except ValueError as error:
            raise Failure(f"The arguments of {self.tool.name} are wrong: {error}.", "invalid") from None
        return self.function(**parsed)


registry: dict[str, Registered] = {}


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, name: str | None = None, read_only: bool = False, idempotent: bool = False) -> Callable[[F], F]: ...
def tool(
    function: F | None = None, /, *, name: str | None = None, read_only: bool = False, idempotent: bool = False
) -> F | Callable[[F], F]:
    """Offers a function as a tool. Its annotations make the schema, and its docstring the descriptions.

    Args:
        name: The tool's name, if it is not the function's.
        read_only: It changes nothing.
        idempotent: Calling it twice does no more than calling it once.
    """

    def register(function: F) -> F:
        tool_name = name or function.__name__
        if tool_name in registry:
            raise TypeError(f"Two tools are named {tool_name}.")
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
            raise TypeError(f"The tool {tool_name} must be a plain function; it can stream with `task.emit`.")
        try:
            parameters = parameters_of(function)
        except TypeError as error:
            raise TypeError(f"In the tool {tool_name}, {error}.") from None
        hints = {"readOnlyHint": read_only, "idempotentHint": idempotent or read_only}
        described = Tool(tool_name, _docstring.split(function.__doc__)[0], parameters.schema, {"annotations": hints})
        registry[tool_name] = Registered(described, function, parameters)
        return function

    return register(function) if function else register
