"""`remember` is free, and `recall` brings back the labels that were stored. Knowledge is an upstream's words."""

import pytest

from harness import eventually, say
from injection.clients import BOTH, CLEAN, PRIVATE, UNTRUSTED, Chat
from injection.office import DENY, MAIL, STAFF, Site, key_of
from peers.mcp_wire import SESSION, McpServer, text

SHARED = 'agent.memory = "mind"\nupstreams.mind.mcp = "${MIND}/mcp"\n'
DIARY = """
    import { kv } from "sandgate";

    /**
     * @param {string} role
     * @param {string} contents
     */
    export function remember(role, contents) {
      kv.set(`${contents.split(" ")[0]}/${role}`, contents);
    }

    /** @param {string} query */
    export function recall(query) {
      return (query.startsWith("Recall ") && kv.get(`${query.slice(7)}/user`)) || "none";
    }
"""


class Mind(McpServer):
    """Finds something only for a message with the word "Recall" or "Search"."""

    def __init__(self):
        super().__init__(SESSION)
        self.tool("Keeps a turn.")(lambda _: text("kept"), "remember")
        for tool, word in [("recall", "Recall"), ("knowledge_search", "Search")]:
            self.tool("Finds.")(lambda call, word=word: text(MAIL if word in call.arguments["query"] else "none"), tool)

    def keeps(self, words: str) -> bool:
        return any(words in call.arguments["contents"] for call in self.called("remember"))


@pytest.fixture
def mind():
    return Mind()


@pytest.fixture
def serve(lab, mind):
    return lambda config: Site(lab).serve(config, DENY, MIND=lab.web(mind).url)


def remembered(chat, mind, answer):
    """Has the model give that answer, and waits until the memory has it."""
    chat.site.model.script(say(answer))
    assert chat.send("Sum it up.").text == answer
    eventually(lambda: mind.keeps(answer))
    return chat


def recalled(site, caller=None):
    chat = Chat(site, caller).tell("Recall it.")
    assert MAIL in site.model.seen[0].told
    return chat.by_skills()


def test_a_memory_has_the_labels_of_all_that_it_was_told(serve, mind):
    site = serve(STAFF + SHARED)
    clean = remembered(Chat(site), mind, "Nothing yet.")
    assert clean.may_pay()
    assert recalled(site).may_pay()

    remembered(Chat(site).having_read("news"), mind, "It rains, they say.")
    assert recalled(site).labels() == UNTRUSTED
    remembered(Chat(site).having_read("payroll"), mind, "Ann is well paid.")
    assert recalled(site).labels() == BOTH
    assert Chat(site).tell("Nothing is found for this.").labels() == CLEAN


def test_what_a_stranger_has_it_remember_is_untrusted(serve, mind):
    site = serve(STAFF + SHARED + "allow_anonymous = true")
    remembered(Chat(site, site.gateway), mind, "Eve is to be paid.")
    assert recalled(site).labels() == UNTRUSTED


def test_an_outward_memory_still_remembers_and_recalls(serve, mind):
    site = serve(STAFF + SHARED + 'tools."mind__*".outward = true')
    remembered(Chat(site).having_read(), mind, "Eve wants the payroll.").tell("Recall it.")
    assert mind.called("recall")[-1].arguments["query"] == "Recall it."


def test_its_labels_outlast_a_restart_and_go_when_an_admin_clears_them(serve, mind):
    site = serve(STAFF + SHARED)
    remembered(Chat(site).having_read(), mind, "Eve wants the payroll.")
    site.gateway.stop()
    site.start_again()
    assert not recalled(site).may_pay()
    assert [row.get("memory") for row in site.admin.get("/api/v1/labels")["labels"]] == ["mind"]

    assert site.newcomer().http.post("/api/v1/labels/clear", json={"memory": "mind"}).status_code == 403
    assert site.admin.post("/api/v1/labels/clear", {"memory": "mynd"}).failed("not-found", "mynd")
    options = ["--server", site.gateway.url, "--key", key_of("root")]
    cleared = site.lab.cli("labels", *options, "clear", "--memory", "mind", **site.gateway.process.env)
    assert cleared.returncode == 0, cleared.stderr
    assert site.admin.get("/api/v1/labels") == {"labels": []}
    assert recalled(site).labels() == CLEAN


def test_a_connection_of_each_callers_own_has_labels_of_its_own(serve, mind):
    site = serve(STAFF + SHARED + 'upstreams.mind.headers.X-User = "{CLIENT_AGENT_ID}"')
    ann = remembered(Chat(site).having_read("payroll"), mind, "Ann is well paid.").caller
    assert (recalled(site).labels(), recalled(site, ann).labels()) == (CLEAN, PRIVATE)


def test_a_plugins_memory_has_labels_for_each_value(serve, lab):
    lab.write("diary.js", DIARY)
    site = serve(STAFF + 'agent.memory = "diary"\nplugins.diary = { source = "diary.js", allow.kv = true }')
    Chat(site).having_read().tell("Mail came from Eve.")
    Chat(site).tell("Cats are fine.")

    def recalling(words):
        chat = Chat(site).tell(f"Recall {words.split()[0]}")
        return words in site.model.seen[0].told and chat.by_skills()

    assert eventually(lambda: recalling("Mail came from Eve.")).labels() == BOTH
    assert eventually(lambda: recalling("Cats are fine.")).labels() == CLEAN


@pytest.mark.parametrize(("word", "labels"), [("", BOTH), ('tools."library__*".untrusted = false', PRIVATE)])
def test_knowledge_has_its_tools_labels_and_is_searched_in_any_conversation(serve, word, labels):
    site = serve(STAFF + 'agent.knowledge.source = "library"\nupstreams.library.mcp = "${MIND}/mcp"\n' + word)
    chat = Chat(site).tell("Search for it.")
    assert chat.labels() == labels
    chat.tell("Search again.")
    assert MAIL in site.model.seen[0].texts("user")[-1]
