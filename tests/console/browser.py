"""Chromium on the console's pages."""

import contextlib
import re
import shutil
from collections.abc import Iterator

from playwright.sync_api import BrowserContext, ConsoleMessage, Locator, Page, expect, sync_playwright

from harness import Gateway
from harness.process import PATIENCE

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
REPORT_VIOLATIONS = """
    addEventListener("securitypolicyviolation", (event) => console.error("CSP", event.violatedDirective))
"""
# The pages pause for up to 3 s between polls, which the tests need not sit through.
POLL_SOONER = """
    const wait = setTimeout;
    window.setTimeout = (action, millis) => wait(action, millis <= 3000 ? Math.min(millis, 400) : millis);
"""
MARKUP = "<script>window.ran = true</script><img src=x onerror='window.ran = true'><b>bold</b>"

expect.set_options(timeout=30_000)


@contextlib.contextmanager
def chromium() -> Iterator[BrowserContext]:
    program = shutil.which("chromium")
    assert program, "chromium is missing: run scripts/setup"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce")


def printed_link(gateway: Gateway) -> str:
    """The link with which `serve` offers to sign the operator in."""
    return gateway.process.wait_for(lambda: re.search(r"(http\S+/ui/#sign-in=\S+)\s", gateway.log))[1]


class Console:
    """One tab. `faults` collects every script error, CSP violation and failed request that no test has allowed."""

    def __init__(self, browser: BrowserContext):
        self.page: Page = browser.new_page()
        self.page.set_default_timeout(PATIENCE * 1000)
        self.page.add_init_script(POLL_SOONER + REPORT_VIOLATIONS)
        self.page.on("console", self._hear)
        self.page.on("pageerror", lambda error: self.faults.append(f"{error.message}\n{error.stack}"))
        self.faults: list[str] = []
        self._allowed: list[str] = []

    def _hear(self, message: ConsoleMessage) -> None:
        allowed = message.text.startswith("Failed to load") and any(word in message.text for word in self._allowed)
        if message.type in ("error", "warning") and not allowed:
            self.faults.append(f"{message.text} at {message.location['url']}")

    def allow_failure(self, *reasons: int | str) -> None:
        """Chromium logs each request that fails. These statuses or network errors are part of the test."""
        self._allowed += map(str, reasons)

    def open(self, gateway: Gateway, address: str = "", key: str | None = None) -> Page:
        if key:
            self.allow_failure(401)
        self.page.goto(f"{gateway.url}/ui/#/{address}")
        if key:
            self.sign_in(key)
        expect(self.page.get_by_role("heading").first).to_be_visible()
        return self.page

    def open_as_operator(self, gateway: Gateway, address: str = "") -> Page:
        self.page.goto(printed_link(gateway))
        expect(self.title).to_have_text("Overview")
        return self.open(gateway, address) if address else self.page

    def sign_in(self, key: str) -> None:
        self.page.get_by_label("Key", exact=True).fill(key)
        self.button("Sign in").click()
        expect(self.pages.first).to_be_visible()

    @property
    def pages(self) -> Locator:
        return self.page.get_by_role("navigation", name="Pages").get_by_role("link")

    @property
    def title(self) -> Locator:
        return self.page.get_by_role("heading", level=1)

    @property
    def alert(self) -> Locator:
        return self.page.get_by_role("alert")

    def go(self, name: str) -> None:
        self.pages.filter(has_text=name).click()
        expect(self.title).to_have_text(name)

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def panel(self, name: str) -> Locator:
        return self.page.get_by_role("region", name=name, exact=True)

    def fact(self, name: str) -> Locator:
        """The value beside a name, such as a task's State."""
        return self.page.locator(".facts dt", has_text=re.compile(f"^{name}$")).locator("+ dd")

    def say(self, text: str) -> None:
        """Sends a message in the chat, once the last one has been answered."""
        self.page.get_by_label("Message").fill(text)
        self.button("Send").click()

    def shows_markup_as_text(self, where: Locator) -> None:
        expect(where).to_contain_text(MARKUP)
        assert self.page.locator("main").locator("script, img, b").count() == 0
        assert self.page.evaluate("window.ran") is None
