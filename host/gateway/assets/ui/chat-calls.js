// The tool calls that a model makes for one message, each with a mark for how it stands.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { jsonView, parseJson, textOrJsonView } from "./json.js";
import { stateOf, taskRoute } from "./task.js";
import { attempt, failureNotice } from "./widgets.js";

/** @typedef {import("./types.js").Progress} Progress */
/** @typedef {import("./types.js").Step} Step */
/** @typedef {keyof typeof MARKS} Mark */

/** @satisfies {Record<string, {tone: import("./widgets.js").Tone, symbol: import("./icons.js").IconName, note: string}>} */
const MARKS = {
  Running: { tone: "busy", symbol: "clock", note: "" },
  Waiting: { tone: "waiting", symbol: "question", note: "Waiting" },
  Done: { tone: "good", symbol: "check", note: "" },
  Failed: { tone: "bad", symbol: "cross", note: "" },
  Stopped: { tone: "waiting", symbol: "stop", note: "Stopped; it may have taken effect" },
  "Outcome not seen": { tone: "neutral", symbol: "question", note: "Outcome not seen" },
};

/** @param {string} state Of the call's task. @param {boolean} isStreamed @returns {Mark} */
function unfinishedMark(state, isStreamed) {
  if (state === "canceled") return "Stopped";
  if (["held", "input-required", "auth-required"].includes(state)) return "Waiting";
  return ["submitted", "working"].includes(state) && isStreamed ? "Running" : "Outcome not seen";
}

/** A step keeps only the start of long arguments. @param {Step} step @param {Progress} call */
function isStepOf({ name, input = "" }, { tool, arguments: given }) {
  if (name !== tool) return false;
  try {
    return JSON.stringify(parseJson(input)) === JSON.stringify(given);
  } catch {
    return JSON.stringify(given).startsWith(input.slice(0, -1));
  }
}

/** The model's own calls in the order that it asked for them, without those that the tools made. @param {string} taskId */
async function modelCalls(taskId) {
  /** @type {{steps: Step[]}} */
  const { steps } = await get(taskRoute(taskId, "steps"));
  const calls = steps.filter(({ kind }) => kind === "call");
  const own = calls.filter(({ path }) => !calls.some((outer) => path.startsWith(`${outer.path}/`)));
  return own.sort((a, b) => a.path.localeCompare(b.path, "en", { numeric: true }));
}

/** @param {Progress} progress @param {(() => Promise<Step | undefined>) | undefined} findStep */
function toolCall(progress, findStep) {
  const { tool = "", arguments: given } = progress;
  const [sign, remark, result] = [h("span", { role: "img" }), h("span", "slot hint remark"), h("div", "slot field")];
  const preview = h("span", "mono muted clip", JSON.stringify(given)?.slice(0, 200));
  const summary = h("summary", {}, sign, h("strong", "mono", tool), preview, remark);
  const element = h("details", { class: "tool-call", ontoggle: showResult }, summary, jsonView(given), result);
  /** @type {Mark} */
  let mark = "Running";

  /** @param {Mark} next */
  function setMark(next) {
    if (sign.ariaLabel === next) return;
    mark = next;
    const { tone, symbol, note } = MARKS[mark];
    sign.className = `mark ${tone}`;
    sign.ariaLabel = mark;
    fill(sign, icon(symbol));
    fill(remark, note);
    showResult();
  }

  /** @param {string} [error] */
  function end(error) {
    setMark(error ? "Failed" : "Done");
    if (error) fill(result, failureNotice(error));
    element.open ||= Boolean(error);
  }

  function showResult() {
    if (!element.open || (mark !== "Done" && mark !== "Outcome not seen")) return;
    if (!findStep) return fill(result, h("p", "hint", "Only an admin sees what a model's call returned."));
    attempt(result, result, async () => {
      const step = await findStep();
      if (!step?.ended) return fill(result, h("p", "hint", "Its result is not known yet. The task has its timeline."));
      end(step.error?.message);
      if (!step.error) fill(result, h("h3", {}, "Result"), textOrJsonView(step.output || "(empty)"));
    });
  }

  setMark("Running");
  return { progress, element, setMark, end, mark: () => mark };
}

/** @param {import("./types.js").Me} me */
export function toolCalls(me) {
  /** @type {ReturnType<typeof toolCall>[]} */
  const calls = [];

  /** Equal calls are told apart by their order, which holds only if none was missed. @param {string} taskId @param {Progress} progress */
  async function findStep(taskId, progress) {
    const steps = (await modelCalls(taskId)).filter((step) => isStepOf(step, progress));
    const equals = calls.map((call) => call.progress).filter((other) => steps[0] && isStepOf(steps[0], other));
    return steps.length === equals.length ? steps[equals.indexOf(progress)] : undefined;
  }

  return {
    /** Gives the call's element. @param {string} taskId @param {Progress} progress */
    begin(taskId, progress) {
      const call = toolCall(progress, me.admin ? () => findStep(taskId, progress) : undefined);
      calls.push(call);
      return call.element;
    },
    /** @param {Progress} progress */
    end: ({ id, error }) => calls.findLast((call) => call.progress.id === id)?.end(error),
    /** @param {import("./types.js").Task} task @param {boolean} isStreamed Whether a call's end would be heard of. */
    markUnfinished(task, isStreamed) {
      const unfinished = calls.filter((call) => call.mark() === "Running" || call.mark() === "Waiting");
      for (const call of unfinished) call.setMark(unfinishedMark(stateOf(task), isStreamed));
    },
  };
}
