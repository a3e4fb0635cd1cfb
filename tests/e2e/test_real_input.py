"""The whole job on real parts. Only the model's turns are scripted, and each is made from what the model was sent."""

from harness import SDKS, say, use


def test_an_official_client_gets_an_answer_made_by_a_server_a_skill_and_an_agent(lab):
    hours = lab.write("docs/hours.txt", "The office opens at 9.")
    minutes = lab.write("docs/minutes.txt", "We agreed to meet in Oslo.")
    model = lab.model(
        use("files__read_text_file", path=str(hours)),
        use("probe__digest", upstream="files", tool="read_text_file", arguments={"path": str(minutes)}),
        lambda skills_own_request: say(skills_own_request.texts("user")[0].split()[-1]),
        lambda request: use("travel__book", message=f"A room in {request.results[-1]}"),
        lambda request: say(*(f"[{result}]" for result in request.results)),
    )
    config = """
        upstreams.files = { command = "${NODE_BIN}/mcp-server-filesystem", args = ["docs"] }
        upstreams.travel.a2a = "${TRAVEL}"
        callers.ann.key = "ann-key"

        [plugins.probe]
        source = "${PROBE}"
        allow = { tools = ["files__read_*"], upstreams = ["files"], llm = true }
    """
    agent = SDKS["1.0"].agent(lab)
    gateway = lab.serve(model.config() + config, TRAVEL=agent.url)

    (answer,) = SDKS["1.0"].client(lab, gateway.url, {"op": "stream", "text": "Plan the meeting."}, key="ann-key")

    assert answer["state"] == "completed", answer
    assert answer["chunks"] == ["[The office opens at 9.]", "[Oslo.]", "[echo: A room in Oslo.]"]
    assert model.seen[2].texts("user") == ["Summarise: We agreed to meet in Oslo."]
    assert "received A room in Oslo." in agent.log
