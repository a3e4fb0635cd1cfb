"""Media types, and the files that go with some of them."""

from fnmatch import fnmatchcase

JSON = "application/json"
JSON_PATCH = "application/json-patch+json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"


class Upload(str):
    """A file. It is a string to a schema, with one character for each byte."""

    @property
    def content(self) -> bytes:
        return self.encode("latin-1")


def essence(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    return essence(media_type).endswith(("/json", "+json"))


def declared_as(media_type: str, declared: list[str]) -> str | None:
    """The most exact of the declared types and ranges that covers a type."""
    fitting = [name for name in declared if fnmatchcase(essence(media_type), essence(name))]
    return min(fitting, key=lambda name: (name.count("*"), name != media_type), default=None)
