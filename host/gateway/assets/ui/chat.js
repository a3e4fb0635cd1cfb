// A conversation with the main agent, one task at a time.

import { reply } from "./chat-reply.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { emptyState, form, textBox } from "./widgets.js";

/** @param {import("./types.js").Me} me */
export function chat(me) {
  const log = h("div", { class: "chat-log", role: "log", "aria-label": "Conversation" });
  // Its CSS reverses the column, which keeps the newest words in view unless the user scrolls up.
  const scroller = h("div", "chat-scroller", log);
  const box = textBox({ "aria-label": "Message", placeholder: "Send a message", "data-entry": true });
  const sendButton = h("button", "button primary", icon("send"), "Send");
  const stopButton = h(
    "button",
    { type: "button", class: "button", onclick: () => current?.stop() },
    icon("stop"),
    "Stop",
  );
  let conversation = new AbortController();
  /** @type {string | undefined} */
  let contextId;
  /** @type {ReturnType<typeof reply> | undefined} */
  let current;

  /** @param {typeof current} running */
  function setCurrent(running) {
    const hadFocus = [sendButton, stopButton, document.body].some((element) => element === document.activeElement);
    current = running;
    [sendButton.hidden, stopButton.hidden] = [Boolean(running), !running];
    if (hadFocus) box.focus();
  }

  function startAgain() {
    conversation.abort();
    conversation = new AbortController();
    contextId = undefined;
    const advice = [
      "Its tool calls appear as it makes them. With no model, ",
      h("code", {}, "/TOOL ARGUMENTS"),
      " calls a tool.",
    ];
    fill(log, emptyState("playground", "Talk to the agent", advice));
    setCurrent(undefined);
  }

  async function send() {
    const text = box.value.trim();
    if (!text || current) return;
    box.value = "";
    const { signal } = conversation;
    const running = reply(me, signal);
    log.querySelector(".empty")?.remove();
    log.append(h("p", "said text", text), running.element);
    scroller.scrollTop = 0;
    setCurrent(running);
    const task = await running.run({ text, contextId });
    if (signal.aborted) return;
    contextId = task?.contextId ?? contextId;
    // The message never became a task, so it is given back to be sent again.
    if (!task) box.value ||= text;
    setCurrent(undefined);
  }

  startAgain();
  const newChat = h("button", { type: "button", class: "button quiet", onclick: startAgain }, "New chat");
  return h(
    "div",
    "card chat",
    scroller,
    form({ class: "composer" }, send, box, h("div", "row", newChat, sendButton, stopButton)),
  );
}
