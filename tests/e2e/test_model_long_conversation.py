"""A long conversation never gets stuck, stays within the window, and keeps its prompts' prefix.

To hold one of 1,000 messages on each provider, and see the figures:

    SANDGATE_MESSAGES=1000 pytest -s tests/e2e/test_model_long_conversation.py

`SANDGATE_SEED` gives another conversation.
"""

import os

import pytest

from e2e.long_conversation import WINDOW, LongConversation
from harness.providers import SERVICES

# The first message, and then each kind as often as it comes in 80.
MESSAGES = int(os.environ.get("SANDGATE_MESSAGES", 81))
SEED = int(os.environ.get("SANDGATE_SEED", 1))


@pytest.mark.timeout(max(360, 2 * MESSAGES))
@pytest.mark.parametrize("api", SERVICES)
def test_a_long_conversation(lab, api):
    figures = LongConversation(lab, api, SEED).hold(MESSAGES)
    print(f"\n{api}, {MESSAGES:,} messages: {figures}")
    assert figures.summaries > 0
    assert figures.most_tokens <= WINDOW
    assert figures.dropped == 0
    # The broken pictures are injected. A rule on reasoning may have to be learned, before the restart and after it.
    assert figures.refused.keys() <= {"file", "reasoning"}
    assert figures.refused["reasoning"] <= 2
    assert figures.repeated_share >= 0.8
