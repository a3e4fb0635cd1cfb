// Calls one tool from a form, and shows what comes back.

import { apiUrl, hasKey, post } from "./api.js";
import { fill, h } from "./dom.js";
import { duration } from "./format.js";
import { icon } from "./icons.js";
import { jsonControl } from "./schema-controls.js";
import { schemaForm, schemaView, submitOnCtrlEnter } from "./schema-form.js";
import { resultPanel, taskResult } from "./tool-result.js";
import { attempt, badge, copyButton, form } from "./widgets.js";

/** @typedef {import("./types.js").Me} Me */

/** @param {Me} me @param {string} route @param {unknown} body */
function curl(me, route, body) {
  /** @param {string} word */
  const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;
  const key = hasKey() && me.signIn === "key" ? ' -H "Authorization: Bearer $SANDGATE_KEY"' : "";
  return `curl ${quoted(apiUrl(route).href)}${key} -d ${quoted(JSON.stringify(body))}`;
}

/** @param {import("./types.js").Schema} schema @param {unknown} value */
function jsonEditor(schema, value) {
  const { element, read } = jsonControl("Arguments", "{}", value);
  element.ariaLabel = "Arguments";
  return { element: h("div", "field", element, schemaView(schema)), read };
}

/** @param {Me} me @param {import("./types.js").Tool} tool @param {AbortSignal} signal */
export function toolForm(me, { name, description, inputSchema, annotations = {}, protocols = [] }, signal) {
  const [holder, problem] = [h("div", "stack"), h("div", "slot")];
  const result = h("div", { class: "slot stack", "aria-live": "polite" });
  const choices = protocols.map((value) => h("option", { value }, value.toUpperCase()));
  const protocol = h("select", { "aria-label": "Protocol" }, h("option", { value: "" }, "Default protocol"), choices);
  const asJson = h("button", { type: "button", class: "button quiet", "aria-pressed": "false" }, "Edit as JSON");
  let fields = schemaForm(inputSchema, "Arguments");
  let lastCall = new AbortController();

  /** @param {Record<string, string>} [more] */
  function route(more) {
    const query = String(new URLSearchParams({ ...(protocol.value && { protocol: protocol.value }), ...more }));
    return `tools/${encodeURIComponent(name)}${query && `?${query}`}`;
  }
  const given = () => fields.read() ?? {};
  const showFields = () =>
    fill(holder, fields.element.matches(".slot:empty") ? h("p", "muted", "It takes no arguments.") : fields.element);

  async function switchEditor() {
    const toJson = asJson.ariaPressed === "false";
    fields = toJson ? jsonEditor(inputSchema, given()) : schemaForm(inputSchema, "Arguments", given());
    asJson.ariaPressed = String(toJson);
    showFields();
  }

  const reveal = () => result.scrollIntoView({ block: "nearest" });

  async function call() {
    lastCall.abort();
    lastCall = new AbortController();
    fill(problem);
    const began = performance.now();
    const { parts = [], task } = await post(route({ questions: "true" }), given());
    if (task) fill(result, taskResult(me, task.id, AbortSignal.any([signal, lastCall.signal]), reveal));
    else fill(result, resultPanel(parts, h("span", "hint", duration(performance.now() - began))));
  }

  const hint =
    annotations.readOnlyHint === true
      ? badge("Read-only", "good")
      : annotations.destructiveHint === true && badge("Destructive", "bad");
  const element = form(
    { class: "card padded stack", "aria-label": name, tabindex: -1, onkeydown: submitOnCtrlEnter },
    () => attempt(element, result, call).then(reveal),
    h(
      "div",
      "field",
      h("div", "row", h("h2", "mono", name), hint),
      description && h("p", "text muted description", description),
    ),
    holder,
    problem,
    h(
      "div",
      "row tool-actions",
      h("button", "button primary", icon("tool"), "Call"),
      h("span", "hint wide-only", "or Ctrl+Enter"),
      protocols.length > 1 && protocol,
      asJson,
      copyButton("Copy as a curl command", () => curl(me, route(), given())),
    ),
  );
  asJson.addEventListener("click", () => attempt(asJson, problem, switchEditor));
  showFields();
  return h("div", "stack", element, result);
}
