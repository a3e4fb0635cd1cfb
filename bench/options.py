"""What the command line chooses for every scenario."""

from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

# Whatever is measured beside Sandgate's Rust skill, and can be left out.
CONTENDERS = (
    "axum",
    "rmcp",
    "fastmcp",
    "a2a-sdk",
    "contextforge",
    "mcp-proxy",
    "hyper-mcp",
    "python",
    "javascript",
    "starlingmonkey",
    "c",
)


@dataclass(frozen=True)
class OtherServer:
    """An MCP server that the user runs."""

    url: str
    tool: str
    arguments: dict[str, object]
    text: str
    revision: str


@dataclass(frozen=True)
class Options:
    seconds: int
    rounds: int
    connections: int
    contenders: tuple[str, ...]
    other: OtherServer | None
    brief: bool

    def size(self, full: T, *, brief: T) -> T:
        return brief if self.brief else full

    def describe_rounds(self) -> str:
        return f"{self.rounds} of {self.seconds} s, with {self.connections} calls in flight"
