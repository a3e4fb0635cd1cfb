// One conversation with one agent, a task at a time.

import { ApiError, get } from "./api.js";
import { reply } from "./chat-reply.js";
import { fill, h } from "./dom.js";
import { poll } from "./poll.js";
import { taskRoute } from "./task.js";
import { emptyState, loading } from "./widgets.js";

/** @typedef {import("./types.js").Task} Task */
/** @typedef {ReturnType<typeof reply>} Reply */

const ADVICE = "Its tool calls appear as it makes them. With no model, ";
const RESTORED = "From before the page was loaded, without the tool calls";

/** Leaves out those that the gateway no longer keeps. @param {string[]} ids @param {AbortSignal} signal @returns {Promise<Task[]>} */
async function loadTasks(ids, signal) {
  /** @param {unknown} error */
  function unlessGone(error) {
    if (error instanceof ApiError && error.status === 404) return [];
    throw error;
  }
  return (await Promise.all(ids.map((id) => get(taskRoute(id), signal).catch(unlessGone)))).flat();
}

/**
 * It goes on from the `earlier` tasks. `changed` is called when it has loaded, gains a task, or begins or ends a reply.
 * @param {{me: import("./types.js").Me, agent: string, earlier: string[], signal: AbortSignal, changed: () => void}} options
 */
export function conversation({ me, agent, earlier, signal, changed }) {
  const element = h("div", { class: "chat-log", role: "log", "aria-label": "Conversation" });
  let tasks = earlier;
  let isLoading = earlier.length > 0;
  /** @type {string | undefined} */
  let contextId;
  /** @type {Reply | undefined} */
  let running;

  /** @param {Task} task */
  function note(task) {
    contextId = task.contextId;
    if (!tasks.includes(task.id)) tasks = [...tasks, task.id];
    changed();
  }

  /** @param {Reply} added @param {Promise<Task | undefined>} ending */
  async function attend(added, ending) {
    element.querySelector(".empty")?.remove();
    element.append(added.element);
    running = added;
    changed();
    const task = await ending;
    if (running === added) running = undefined;
    changed();
    return task;
  }

  /** @param {Task[]} found */
  function begin(found) {
    isLoading = false;
    const advice = [ADVICE, h("code", {}, "/TOOL ARGUMENTS"), " calls a tool."];
    fill(
      element,
      found.length ? h("p", "hint restored", RESTORED) : emptyState("playground", "Talk to the agent", advice),
    );
    for (const task of found) {
      const restored = reply(me, agent, signal, note);
      attend(restored, restored.resume(task));
    }
  }

  if (isLoading) {
    /** @param {Task[]} found */
    const show = (found) => {
      begin(found);
      changed();
    };
    const { trouble } = poll({ signal, load: () => loadTasks(earlier, signal), show, until: () => true });
    fill(element, trouble, loading());
  } else begin([]);

  return {
    element,
    tasks: () => tasks,
    running: () => running,
    isBusy: () => isLoading || running !== undefined,
    /** Gives the task when it has ended, or nothing if the message never became one. @param {string} text */
    send(text) {
      const added = reply(me, agent, signal, note);
      return attend(added, added.run({ text, contextId }));
    },
  };
}
