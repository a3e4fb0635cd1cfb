"""A seeded conversation with a little of everything, and what its prompts cost."""

import bisect
import random
import threading
from collections import Counter
from dataclasses import dataclass, field

from e2e.workshop import Chat, Workshop, attachment, read_on, takes, upstreams
from harness import Lab, ModelRequest, Task, Turn, refuse, say, use
from harness.model import Step
from harness.providers.files import png

WINDOW = 32_000
STOCK = 150
# Each kind of message, and how often it comes in 40. Every 40 messages are these, shuffled.
DECK = {
    "talk": 18,
    "call": 8,
    "parallel_calls": 3,
    "search": 2,
    "oversized_result": 1,
    "picture": 1,
    "broken_picture": 1,
    "photo": 2,
    "cancel_in_a_call": 1,
    "cancel_in_a_turn": 1,
    "cut_off": 1,
    "refusal": 1,
}
WORDS = ("the", "order", "ships", "on", "Monday", "and", "costs", "42", "euros", "für", "Käse", "if", "stock", "lasts")


@dataclass
class Figures:
    prompts: int = 0
    summaries: int = 0
    sent: int = 0
    repeated: int = 0
    most_tokens: int = 0
    dropped: int = 0
    refused: Counter = field(default_factory=Counter)
    previous: bytes = field(default=b"", repr=False)

    def add(self, request: ModelRequest) -> None:
        prompt, previous = request.prompt, self.previous
        lengths = range(1, min(len(prompt), len(previous)) + 1)
        self.repeated += bisect.bisect(lengths, False, key=lambda length: prompt[:length] != previous[:length])
        self.sent += len(prompt)
        self.prompts += 1
        self.summaries += request.is_for_a_summary
        self.dropped += request.dropped
        self.most_tokens = max(self.most_tokens, request.tokens)
        self.previous = prompt

    @property
    def repeated_share(self) -> float:
        return self.repeated / self.sent

    def __str__(self) -> str:
        return (
            f"{self.prompts:,} prompts, {self.summaries} for summaries, the largest of {self.most_tokens:,} tokens; "
            f"{self.repeated_share:.1%} of {self.sent / 1e6:.1f} MB repeated; refused: {dict(self.refused)}"
        )


class LongConversation:
    """Has a method for each kind of message in `DECK`, which sends one and checks how it ended."""

    def __init__(self, lab: Lab, api: str, seed: int):
        self.random = random.Random(seed)
        self.figures = Figures()
        self.plan: list[Step] = []
        self.question = ""
        self.shop = Workshop()
        for number in range(STOCK):
            self.shop.add(f"stock{number}", takes(count="integer"), description=f"Counts aisle{number // 3}.")
        self.model = lab.model(then=self.take_turn, reasoning=True, window=WINDOW, vision=api != "deepseek")
        name = "gpt-5.6" if api == "openai-responses" else "test"
        config = self.model.config(api, f"context_length = {WINDOW}", 'reasoning_effort = "low"', name=name)
        instructions = f'agent.instructions = "{self.prose(1000, 1001)}"'
        self.chat = Chat(lab, config + upstreams(lab, self.shop, mind=True) + instructions)

    def hold(self, messages: int) -> Figures:
        kinds = ["find_the_everyday_tools"]
        for number in range(messages):
            kinds = kinds or self.random.sample(list(DECK), counts=list(DECK.values()), k=sum(DECK.values()))
            if number == messages // 2:
                self.chat.restart()
            self.question = f"Message {number}: {self.prose(200, 1200)}"
            getattr(self, kinds.pop())()
            self.take_stock()
        return self.figures

    def take_stock(self) -> None:
        """Counts the last message's prompts, and lets go of them."""
        for request in self.model.seen:
            self.figures.add(request)
            assert request.is_for_a_summary or self.question in request.told, "the question was not in the prompt"
        self.figures.refused.update(refusal.rule for refusal in self.model.refused)
        for kept in (self.model.seen, self.model.refused, self.model.requests):
            kept.clear()

    def prose(self, least: int, most: int) -> str:
        return " ".join(self.random.choices(WORDS, k=self.random.randrange(least, most) // 5))

    def take_turn(self, request: ModelRequest):
        if request.is_for_a_summary:
            return say(f"Summary {self.figures.summaries}. " + "They spoke of orders. " * 60)
        step = self.plan.pop(0) if len(self.plan) > 1 else self.plan[0]
        return step(request) if callable(step) else step

    def send(self, *plan: Step, files: tuple[dict, ...] = ()) -> Task:
        self.plan = list(plan)
        return self.chat.send(self.question, *files)

    def answer_after(self, *plan: Step, files: tuple[dict, ...] = ()) -> list[str]:
        """Returns the results that the model had for its answer."""
        answer = self.prose(400, 2400)
        assert self.send(*plan, say(answer), files=files).text.startswith(answer)
        return self.model.seen[-1].results

    def report(self) -> Turn:
        return use("shop__report", size=self.random.randrange(200, 4000))

    def find_the_everyday_tools(self) -> None:
        self.answer_after(use("search_tools", query="one job"))
        assert self.model.seen[-1].tools.keys() >= {"shop__echo", "shop__report", "shop__picture", "shop__hold"}

    def talk(self) -> None:
        self.answer_after()

    def call(self) -> None:
        assert "w000000" in self.answer_after(self.report())[-1]

    def parallel_calls(self) -> None:
        calls = say("Let me see.") + self.report() + use("shop__echo", text="pong")
        assert "pong" in self.answer_after(calls, self.report())[-2]

    def search(self) -> None:
        number = self.random.randrange(STOCK)
        search, call = use("search_tools", query=f"aisle{number // 3}"), use(f"shop__stock{number}", count="70707")
        assert "70707" in self.answer_after(search, call)[-1]
        assert f"shop__stock{number}" in self.model.seen[-1].tools

    def oversized_result(self) -> None:
        results = self.answer_after(use("shop__report", size=200_000), lambda request: read_on(request.results[-1]))
        assert "w000000" not in results[-1]
        assert "read_result" in results[-1]

    def picture(self) -> None:
        self.answer_after(use("shop__picture", kind="whole"))
        self.check_that_it_saw(png())

    def broken_picture(self) -> None:
        self.answer_after(use("shop__picture", kind="broken"))

    def photo(self) -> None:
        photo = png(self.random.randrange(1, 256))
        self.answer_after(files=(attachment("photo.png", "image/png", photo),))
        self.check_that_it_saw(photo)

    def check_that_it_saw(self, image: bytes) -> None:
        assert (image in [file.content for file in self.model.seen[-1].files]) == self.model.traits.vision

    def cancel_in_a_call(self) -> None:
        self.plan = [self.report(), use("shop__hold")]
        assert self.chat.cancel_at(self.shop.holding, self.question).state == "canceled"

    def cancel_in_a_turn(self) -> None:
        def speak():
            yield "Once upon "
            speaking.set()
            cancelled.wait(60)

        speaking, cancelled = threading.Event(), threading.Event()
        self.plan = [Turn(speak())]
        assert self.chat.cancel_at(speaking, self.question).state == "canceled"
        cancelled.set()

    def cut_off(self) -> None:
        assert self.send(say(self.prose(400, 2400)).ended_by("length")).failed("over-limit")

    def refusal(self) -> None:
        task = self.send(self.report(), refuse(400, "Not today."))
        assert task.state == "failed"
        assert "Not today." in task.status_text
