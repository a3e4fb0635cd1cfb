"""What a gateway says of the health of its sources and models."""

from harness import Gateway, eventually
from harness.metrics import samples


def views(gateway: Gateway, name: str, among: str = "sources") -> tuple[list[bool], str | None]:
    """Whether it is up by `/sources`, by `/overview` and by `/metrics`, and the first one's reason."""
    replies = (gateway.as_operator().get(f"/api/v1/{route}") for route in ("sources", "overview"))
    entries = [next(entry for entry in reply[among] if entry["name"] == name) for reply in replies]
    assert not any(entry["ready"] and entry.get("error") for entry in entries), entries
    (gauge,) = (
        value
        for series, value in samples(gateway).items()
        if series.startswith("sandgate_source_up{")
        and f'"{name}"' in series
        and ('kind="model"' in series) == (among == "models")
    )
    return [*(entry["ready"] for entry in entries), gauge == 1], entries[0].get("error")


def is_up(gateway: Gateway, name: str, among: str = "sources") -> bool:
    return all(views(gateway, name, among)[0])


def wait_until_up(gateway: Gateway, name: str, among: str = "sources") -> None:
    eventually(lambda: is_up(gateway, name, among))


def wait_until_down(gateway: Gateway, name: str, among: str = "sources") -> str:
    """Gives the reason."""

    def reason() -> str | None:
        up, error = views(gateway, name, among)
        return None if any(up) else error

    return eventually(reason)
