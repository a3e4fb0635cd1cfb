from plugin import before_call
from sandgate import Tool, ToolCall, testing
from sandgate.policy import Deny, Entry

ENTRY = Entry("notes__add", Tool("notes__add", "Adds a note."))


def test_only_a_blocked_word_is_denied() -> None:
    testing.config["blocked"] = ["secret"]
    assert isinstance(before_call(ENTRY, ToolCall("notes__add", {"text": "A Secret"})), Deny)
    assert before_call(ENTRY, ToolCall("notes__add", {"text": "A recipe"})) is None
