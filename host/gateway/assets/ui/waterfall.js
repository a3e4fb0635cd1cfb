// A task's steps as a tree on a time axis. Each row opens to show what went in and what came out.

import { h, update, updateList } from "./dom.js";
import { count, duration, tokens } from "./format.js";
import { icon } from "./icons.js";
import { textOrJsonView } from "./json.js";
import { timeScale } from "./time-scale.js";
import { failureNotice, panel } from "./widgets.js";

/** @typedef {import("./types.js").Step} Step */
/**
 * A step, or one line of its log. A step is cut off if its task ended before it did.
 * @typedef {{step: Step, depth: number, log?: import("./types.js").Log, isCutOff?: boolean}} Row
 */

/** A step's further log lines are only in its details. */
const MAX_LOG_ROWS = 10;
const SLOW_STORE_MICROS = 10_000;

/**
 * The gateway's own bookkeeping is worth a row only when it fails or is slow. An account that is not yet connected is
 * no failure, and the wait for it has its own row.
 * @param {Step} step
 */
const isNotable = ({ kind, error, started, ended = Number.POSITIVE_INFINITY }) =>
  kind !== "store" || (error && error.kind !== "input-required") || ended - started > SLOW_STORE_MICROS;

/** @param {Step} step */
const isWait = ({ kind }) => kind === "approval" || kind === "question";

/** Each step, followed by its children and its log lines in order of time. @param {Step[]} steps */
function rowsOf(steps) {
  /** @type {Map<string, Step[]>} */
  const children = new Map(["", ...steps.map((step) => step.path)].map((path) => [path, []]));
  for (const step of steps) {
    let path = step.path;
    do path = path.slice(0, Math.max(path.lastIndexOf("/"), 0));
    while (!children.has(path));
    children.get(path)?.push(step);
  }
  /** @param {string} path @param {number} depth @param {Row[]} logs @returns {Row[]} */
  function below(path, depth, logs) {
    /** @type {Row[]} */
    const rows = [...(children.get(path) ?? []).map((step) => ({ step, depth })), ...logs];
    children.delete(path);
    rows.sort((a, b) => (a.log?.at ?? a.step.started) - (b.log?.at ?? b.step.started));
    return rows.flatMap((row) => {
      if (row.log) return [row];
      const lines = (row.step.logs ?? []).slice(0, MAX_LOG_ROWS).map((log) => ({ ...row, depth: depth + 1, log }));
      return [row, ...below(row.step.path, depth + 1, lines)];
    });
  }
  return below("", 0, []);
}

/** A policy's verdict in one word. @param {string} output Its JSON, which may be cut short. */
function verdictOf(output) {
  const word = output.match(/\w+/)?.[0];
  if (word !== "proceed") return word;
  try {
    const changes = JSON.parse(output).proceed;
    return "confirm" in changes ? "confirm" : Object.keys(changes).length ? "rewrite" : "allow";
  } catch {
    return output.startsWith('{"proceed":{"confirm"') ? "confirm" : "rewrite";
  }
}

/** The few words that say how a step went. @param {Row} row */
function remark({ step, isCutOff }) {
  const { kind, error, usage, output, mayHaveTakenEffect } = step;
  if (mayHaveTakenEffect) return h("span", "remark waiting", "may have taken effect");
  if (error) return h("span", "remark bad", error.kind);
  if (isCutOff) return h("span", "remark", "cut off");
  if (isWait(step) && step.ended == null) return h("span", "remark waiting", "waiting");
  if (usage) return h("span", { class: "remark", title: "Tokens" }, tokens(usage));
  if (kind === "approval" && output) return h("span", "remark", `approved by ${output}`);
  const verdict = (kind === "policy" || kind === "review") && output && verdictOf(output);
  const tone = verdict === "deny" || verdict === "fail" ? "bad" : verdict === "confirm" ? "waiting" : "";
  return verdict && h("span", `remark ${tone}`, verdict);
}

/** @param {Step} step */
function stepDetails({ path, input, output, error, logs = [] }) {
  /** @param {string} title @param {string | undefined} text */
  const block = (title, text) => text && h("div", "field", h("h3", {}, title), textOrJsonView(text));
  return h(
    "div",
    "step-details",
    error && failureNotice(error.message, error.kind),
    block("Input", input),
    block("Output", output),
    block("Log", logs.map(({ level, text }) => `${level.padEnd(5)} ${text}`).join("\n")),
    h("p", "hint", "Call path ", h("code", {}, path)),
  );
}

/** @param {Row} row @param {Set<string>} opened */
function rowView(row, opened) {
  const { step, depth, log } = row;
  const [track, took] = [h("span", "track", h("span", "bar")), h("span", "figure took")];
  if (log) {
    const line = h("span", { class: "clip mono", title: log.text }, log.text);
    const label = h("span", "step-label", h("span", "step-kind", log.level), line);
    return h(
      "div",
      { class: "step log", "data-kind": log.level, "--depth": depth },
      h("div", "step-row", label, track),
    );
  }
  const key = `${step.kind} ${step.path}`;
  const name = h("span", { class: "clip", title: step.name }, step.name);
  const label = h("span", "step-label", icon("chevron"), h("span", "step-kind", step.kind), name, remark(row));
  const element = h(
    "details",
    { class: step.error ? "step failed" : "step", "data-kind": step.kind, "--depth": depth, open: opened.has(key) },
    h("summary", { class: "step-row", "data-row": true, "data-key": key }, label, track, took),
    stepDetails(step),
  );
  element.classList.toggle("cut-off", Boolean(row.isCutOff || step.mayHaveTakenEffect));
  element.addEventListener("toggle", () => (element.open ? opened.add(key) : opened.delete(key)));
  return element;
}

export function waterfall() {
  /** @type {Set<string>} */
  const opened = new Set();
  const [note, axis, list] = [h("span", "hint"), h("div"), h("div", "steps")];

  /** @param {Step[]} all @param {number} untilMillis Where open steps end. @param {boolean} running */
  function show(all, untilMillis, running) {
    const steps = all.filter(isNotable);
    if (!steps.length) {
      update(axis, running, () =>
        h("p", "padded muted", running ? "No step has begun yet." : "This task took no steps."),
      );
      return;
    }
    /** @param {Step} step */
    const endOf = (step) => step.ended ?? Math.max(untilMillis * 1000, step.started);
    const start = steps[0].started;
    const end = steps.reduce((latest, step) => Math.max(latest, endOf(step)), start);
    const waits = steps.filter(isWait);
    const scale = timeScale(
      start,
      end,
      waits.map((step) => [step.started, endOf(step)]),
    );

    const ticks = [0, 0.25, 0.5, 0.75, 1].map((place) => duration(scale.readingAt(place) / 1000));
    const labels = () =>
      ticks.map((tick, place) => tick !== ticks[place - 1] && h("span", { "--from": place / 4 }, tick));
    update(axis, ticks, () =>
      h("div", { class: "step-row axis", "aria-hidden": "true" }, h("span"), h("span", "track", labels())),
    );
    update(note, [steps.length, scale.folded], () => [
      count(steps.length, "step"),
      scale.folded && [" · waits for people are drawn short", h("span", "wide-only", ", and the axis leaves them out")],
    ]);

    const rows = rowsOf(steps).map((row) => ({ ...row, isCutOff: !running && row.step.ended == null }));
    updateList(
      list,
      rows,
      (row) => rowView(row, opened),
      (row) => row.log ?? row,
    );
    for (const [place, { step, log }] of rows.entries()) {
      const element = /** @type {HTMLElement} */ (list.children[place]);
      element.style.setProperty("--from", scale.placeOf(log?.at ?? step.started).toFixed(4));
      element.style.setProperty("--to", scale.placeOf(log?.at ?? endOf(step)).toFixed(4));
      element.classList.toggle("running", running && !log && step.ended == null);
      element.querySelector(".took")?.replaceChildren(duration((endOf(step) - step.started) / 1000));
    }
  }

  return { element: panel("Timeline", note, axis, list), show };
}
