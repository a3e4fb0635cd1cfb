"""Reading `/metrics`."""


def samples(gateway) -> dict[str, float]:
    lines = (line.rsplit(" ", 1) for line in gateway.http.get("/metrics").text.splitlines() if line[:1] not in "#")
    return {series: float(value) for series, value in lines}


def total(gateway, name, **labels):
    wanted = [f'{label}="{value}"' for label, value in labels.items()]
    matching = (
        value
        for series, value in samples(gateway).items()
        if series.startswith(f"sandgate_{name}{{") and all(label in series for label in wanted)
    )
    return sum(matching)
