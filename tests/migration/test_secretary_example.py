"""`examples/secretary`, as its README runs it."""

from harness import ROOT, Response, say, use

EXAMPLE = ROOT / "examples" / "secretary"


def ask_secretary(lab, prompt: str, **env):
    expert = lab.serve(None, "--config", EXAMPLE / "weather.toml", **env)
    secretary = lab.serve(None, "--config", EXAMPLE / "secretary.toml", WEATHER_URL=expert.url, **env)
    return lab.cli("chat", "--server", secretary.url, "-p", prompt).stdout, secretary.log


def forecast_service(lab):
    return lab.web(lambda request: Response({"daily": {"precipitation_sum": [12.5]}}))


def test_with_no_key_the_log_shows_the_call(lab):
    answer, log = ask_secretary(lab, "tool:1:Will it rain in Lisbon?", FORECAST_URL=forecast_service(lab).url)

    assert answer == "FAKE_ANALYSED_RESPONSE:FAKE_RESPONSE:Will it rain in Lisbon?\n"
    assert answer in (EXAMPLE / "README.md").read_text()
    assert "weather__ai_chat" in log


def test_with_a_model_the_expert_fetches_the_forecast(lab):
    forecast = forecast_service(lab)
    model = lab.model(
        use("weather__ai_chat", message="Rain in Lisbon?"),
        use("web__get", url=f"{forecast.url}/v1/forecast?latitude=38.7&longitude=-9.1"),
        say("12.5 mm of rain."),
        lambda secretary: say(f"The expert says: {secretary.results[0]}"),
    )
    provider = {"MODEL": "openai:test", "OPENAI_BASE_URL": model.base_url(), "OPENAI_API_KEY": model.KEY}

    answer, _ = ask_secretary(lab, "Do I need an umbrella?", FORECAST_URL=forecast.url, **provider)

    assert answer == "The expert says: 12.5 mm of rain.\n"
    assert "secretary is asking" in model.seen[1].system
    assert "12.5" in model.seen[2].results[0]
