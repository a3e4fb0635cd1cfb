// The Playground page: a chat with the agent, and a form for each tool.

import { link } from "./address.js";
import { chat } from "./chat.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { linkAdvice } from "./key-prompt.js";
import { toolBrowser } from "./tool-browser.js";
import { pageHeader } from "./widgets.js";

/** A conversation goes on while its user looks at other pages. @type {WeakMap<import("./types.js").Me, HTMLElement>} */
const chats = new WeakMap();

/** @param {import("./types.js").Visit} visit */
export function playgroundPage({ me, path: [view, tool], signal, session }) {
  const onTools = view === "tools";
  const tabs = h(
    "nav",
    { class: "segments", "aria-label": "Playground" },
    h("a", { href: link(["playground"]), "aria-current": !onTools && "page", "data-key": "chat" }, "Chat"),
    h("a", { href: link(["playground", "tools"]), "aria-current": onTools && "page", "data-key": "tools" }, "Tools"),
  );
  if (!onTools && !chats.has(me)) chats.set(me, chat(me, session));
  const header = pageHeader("Playground", "Calls made here are real, and pass the same policies as any other.", tabs);
  const isVisitor = me.signIn === "link" && !me.admin;
  const advice = isVisitor && h("div", "notice", icon("key"), h("p", {}, "You are anonymous. ", linkAdvice()));
  return [header, advice, onTools ? toolBrowser(me, tool, signal) : chats.get(me)];
}
