// The chat: a conversation with each agent, and the box that writes to the chosen one.

import { conversation } from "./chat-conversation.js";
import { chatMemory } from "./chat-memory.js";
import { fill, h, updateList } from "./dom.js";
import { icon } from "./icons.js";
import { actionButton, form, textBox } from "./widgets.js";

/** @typedef {ReturnType<typeof conversation>} Conversation */

/** @param {import("./types.js").Me} me @param {AbortSignal} signal Aborts when the user signs out. */
export function chat(me, signal) {
  const memory = chatMemory(me);
  const options = me.agents.map(({ id, name }) =>
    h("option", { value: id, selected: id === memory.lastAgent }, name || id),
  );
  const agent = h("select", { "aria-label": "Agent", hidden: options.length < 2, onchange: show }, options);
  // Its CSS reverses the column, which keeps the newest words in view unless the user scrolls up.
  const scroller = h("div", "chat-scroller");
  const [leftList, outcome] = [h("div", "slot stack"), h("div", "slot")];
  const box = textBox({ "aria-label": "Message", placeholder: "Send a message", "data-entry": true });
  const sendButton = h("button", "button primary", icon("send"), "Send");
  const stop = async () => current().running()?.stop();
  const stopButton = actionButton({ class: "button" }, outcome, stop, icon("stop"), "Stop");
  /** By agent. @type {Map<string, Conversation>} */
  const conversations = new Map();
  /** Those that "New chat" left while they were working. @type {{id: number, left: Conversation}[]} */
  let leftBehind = [];
  let lastLeft = 0;

  /** @param {string[]} earlier */
  function begin(earlier) {
    const begun = conversation({ me, agent: agent.value, earlier, signal, changed: show });
    conversations.set(agent.value, begun);
    return begun;
  }

  const current = () => conversations.get(agent.value) ?? begin(memory.tasksOf(agent.value));

  /** @param {{left: Conversation}} entry */
  function leftNotice({ left }) {
    const stopLeft = async () => left.running()?.stop();
    return h(
      "div",
      "notice waiting",
      icon("clock"),
      h("p", "clip", "Still at work: ", left.running()?.request()),
      actionButton({ class: "button" }, outcome, stopLeft, "Stop it"),
    );
  }

  function show() {
    const shown = current();
    for (const [id, other] of conversations) memory.keep(id, other.tasks());
    memory.keep(agent.value, shown.tasks());
    if (shown.element.parentNode !== scroller) fill(scroller, shown.element);
    leftBehind = leftBehind.filter(({ left }) => left.running());
    updateList(leftList, leftBehind, leftNotice, ({ id }) => id);

    sendButton.ariaDisabled = String(shown.isBusy());
    const isRunning = shown.running() !== undefined;
    if (stopButton.hidden !== isRunning) return;
    const hadFocus = [sendButton, stopButton, document.body].some((element) => element === document.activeElement);
    [sendButton.hidden, stopButton.hidden] = [isRunning, !isRunning];
    if (hadFocus) box.focus();
  }

  function startAgain() {
    leftBehind.push({ id: ++lastLeft, left: current() });
    begin([]);
    fill(outcome);
    show();
    box.focus();
  }

  async function send() {
    const text = box.value.trim();
    if (!text || current().isBusy()) return;
    box.value = "";
    scroller.scrollTop = 0;
    // A message that never became a task is given back, to be sent again.
    if (!(await current().send(text))) box.value ||= text;
  }

  stopButton.hidden = true;
  show();
  const newChat = h("button", { type: "button", class: "button quiet", onclick: startAgain }, "New chat");
  const controls = h("div", "row", agent, newChat, sendButton, stopButton);
  return h("div", "card chat", scroller, form({ class: "composer" }, send, leftList, outcome, box, controls));
}
