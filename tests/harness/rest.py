"""The result of a tool call, as REST and `sandgate call --json` give it."""

from dataclasses import dataclass
from typing import Any


def text_of(parts: list[dict]) -> str:
    return "".join(part.get("text", "") for part in parts)


def data_of(parts: list[dict]) -> Any:
    found = [part["data"] for part in parts if "data" in part]
    assert found, f"no data part in {parts}"
    return found[0]


@dataclass
class Reply:
    status: int
    body: dict

    @property
    def parts(self) -> list[dict]:
        assert self.status == 200, self.body
        return self.body["parts"]

    @property
    def text(self) -> str:
        return text_of(self.parts)

    @property
    def data(self) -> Any:
        return data_of(self.parts)

    def failed(self, kind: str, *words: str) -> bool:
        """Whether this is a failure of that kind, whose sentence has all the words."""
        return self.body.get("kind") == kind and all(word in self.body["detail"] for word in words)
