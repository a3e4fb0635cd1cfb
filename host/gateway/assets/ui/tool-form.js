// Calls one tool from a form, and shows what comes back.

import { link } from "./address.js";
import { apiUrl, get, hasKey, post } from "./api.js";
import { consentCard } from "./consent-card.js";
import { fill, h, update } from "./dom.js";
import { duration } from "./format.js";
import { heldCard, lateNotice } from "./held-card.js";
import { icon } from "./icons.js";
import { partsView } from "./parts.js";
import { poll } from "./poll.js";
import { questionCard } from "./question-card.js";
import { jsonControl, schemaForm } from "./schema-form.js";
import { answerOf, hasEnded, isAsking, needsCredentials, stateBadge, stateOf, taskFailure, taskRoute } from "./task.js";
import { attempt, badge, copyButton, form, panel } from "./widgets.js";

/** @typedef {import("./types.js").Me} Me */
/** @typedef {import("./types.js").Task} Task */

/** @param {import("./types.js").Part[]} parts */
const resultView = (parts) => (parts.length ? partsView(parts) : h("p", "muted", "The result is empty."));

/** A call that must wait has become a task, which this follows. @param {Me} me @param {string} id @param {AbortSignal} signal */
function heldResult(me, id, signal) {
  const [outcome, view] = [h("div", "slot"), h("div", "stack")];
  /** @param {import("./types.js").Answer} answer @returns {Promise<void>} */
  const send = (answer) => post(taskRoute(id, "answer"), answer).then(refresh);
  /** @param {import("./api.js").ApiError} error */
  const late = (error) => fill(outcome, lateNotice(error));
  /** @param {Task} task */
  function situation(task) {
    if (isAsking(task)) return questionCard(task, send);
    if (needsCredentials(task)) return consentCard(task, me, send);
    if (stateOf(task) !== "completed")
      return heldCard(task, me, { decided: refresh, late }) ?? taskFailure(task) ?? stateBadge(task);
    return panel(
      "Result",
      h("a", { href: link(["tasks", id]) }, "Open task"),
      h("div", "padded", resultView(answerOf(task))),
    );
  }
  const { trouble, refresh } = poll({
    signal,
    load: () => get(taskRoute(id), signal),
    show: (/** @type {Task} */ task) => update(view, [task.status, task.metadata?.waiting], () => situation(task)),
    until: hasEnded,
    pause: 1000,
  });
  return [trouble, outcome, view];
}

/** @param {Me} me @param {string} route @param {unknown} body */
function curl(me, route, body) {
  /** @param {string} word */
  const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;
  const key = hasKey() && me.signIn === "key" ? ' -H "Authorization: Bearer $SANDGATE_KEY"' : "";
  return `curl ${quoted(apiUrl(route).href)}${key} -d ${quoted(JSON.stringify(body))}`;
}

/** @param {Me} me @param {import("./types.js").Tool} tool @param {AbortSignal} signal */
export function toolForm(me, { name, description, inputSchema, annotations = {}, protocols = [] }, signal) {
  const [holder, result] = [h("div", "stack"), h("div", { class: "slot stack", "aria-live": "polite" })];
  const choices = protocols.map((value) => h("option", { value }, value.toUpperCase()));
  const protocol = h("select", { "aria-label": "Protocol" }, h("option", { value: "" }, "Default protocol"), choices);
  const asJson = h("button", { type: "button", class: "button quiet", "aria-pressed": "false" }, "Edit as JSON");
  let fields = schemaForm(inputSchema, "Arguments");
  let lastCall = new AbortController();

  const route = () => `tools/${encodeURIComponent(name)}${protocol.value && `?protocol=${protocol.value}`}`;
  const given = () => fields.read() ?? {};
  const showFields = () =>
    fill(holder, fields.element.matches(".slot:empty") ? h("p", "muted", "It takes no arguments.") : fields.element);

  async function switchEditor() {
    const toJson = asJson.ariaPressed === "false";
    fields = toJson ? jsonControl("Arguments", "{}", given()) : schemaForm(inputSchema, "Arguments", given());
    if (toJson) fields.element.ariaLabel = "Arguments";
    asJson.ariaPressed = String(toJson);
    showFields();
  }

  async function call() {
    lastCall.abort();
    lastCall = new AbortController();
    const began = performance.now();
    const { parts = [], task } = await post(route(), given());
    if (task) fill(result, heldResult(me, task.id, AbortSignal.any([signal, lastCall.signal])));
    else
      fill(
        result,
        panel("Result", h("span", "hint", duration(performance.now() - began)), h("div", "padded", resultView(parts))),
      );
  }

  const hints = [
    annotations.readOnlyHint === true
      ? badge("Read-only", "good")
      : annotations.destructiveHint === true && badge("Destructive", "bad"),
  ];
  const element = form(
    { class: "card padded stack", "aria-label": name },
    () => attempt(element, result, call),
    h(
      "div",
      "field",
      h("div", "row", h("h2", "mono", name), hints),
      description && h("p", "text muted description", description),
    ),
    holder,
    h(
      "div",
      "row tool-actions",
      h("button", "button primary", icon("tool"), "Call"),
      protocols.length > 1 && protocol,
      asJson,
      copyButton("Copy as a curl command", () => curl(me, route(), given())),
    ),
  );
  asJson.addEventListener("click", () => attempt(element, result, switchEditor));
  showFields();
  return h("div", "stack", element, result);
}
