// The strip above every page that tells of a gateway that does not answer, a failed reload and a model that is down.

import { ApiError, apiUrl, get } from "./api.js";
import { h, update, updateList } from "./dom.js";
import { moment } from "./format.js";
import { icon } from "./icons.js";
import { poll } from "./poll.js";

/** @typedef {import("./types.js").Overview} Overview */
/** @typedef {{title: string, at?: number, detail: string}} Problem */

const PAUSE = 3000;
/** A gateway that takes connections and answers none is as good as gone. */
const PATIENCE = 10_000;

/** Whether the gateway itself has failed to answer, though a proxy in front of it may have. @param {unknown} error */
export const isSilence = (error) => error instanceof ApiError && [0, 502, 504].includes(error.status);

/** It needs no key, and so costs a caller none of its requests. @param {AbortSignal} signal */
const isAlive = (signal) =>
  fetch(apiUrl("../../healthz"), {
    cache: "no-store",
    signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE)]),
  })
    .then(({ status }) => status < 500)
    .catch(() => false);

/** @param {Overview} overview @returns {Problem[]} */
function problemsOf({ reloadFailure, models }) {
  const down = models.flatMap(({ name, error }) =>
    error ? { title: `The model ${name} is down`, detail: error } : [],
  );
  if (!reloadFailure) return down;
  const { at, message } = reloadFailure;
  return [{ title: "Reloading the config failed", at, detail: message }, ...down];
}

/** One line until it is opened, so that it moves the page below as little as it can. @param {Problem} problem */
function problemView({ title, at, detail }) {
  const line = h("span", "clip", h("strong", {}, `${title}. `), h("span", "muted", detail.slice(0, 300)));
  const summary = h("summary", {}, icon("alert"), line, h("span", "hint", "Details"));
  const when =
    at !== undefined &&
    h("p", "hint", "It failed ", moment(at * 1000), ", so the gateway does not run the config as it is written.");
  return h("details", "problem", summary, when, h("pre", "code", detail));
}

function silenceView() {
  const words = [h("strong", {}, "No answer from the gateway. "), "What this page shows may be out of date."];
  return h("div", "problem", icon("alert"), h("p", {}, words));
}

/** Only an admin may know of the config and the models. @param {import("./types.js").Me} me @param {AbortSignal} signal */
export function healthStrip(me, signal) {
  const [silence, problems] = [h("div", "slot silence"), h("div", "slot")];
  poll({
    signal,
    load: () => isAlive(signal),
    show: (alive) => update(silence, alive, () => !alive && silenceView()),
    pause: PAUSE,
  });
  if (me.admin) {
    poll({
      signal,
      load: () => get("overview", signal),
      show: (overview) => updateList(problems, problemsOf(overview), problemView),
      pause: PAUSE,
    });
  }
  return h("section", { class: "health", "aria-label": "Gateway problems", "aria-live": "polite" }, silence, problems);
}
