// Which tasks this tab's chats consist of, so that a reload can show them again. Their words stay in the gateway.

const KEY = "sandgate.chats";
const MAX_TASKS = 50;

/** @typedef {{caller: string | null, agent?: string, chats: [agent: string, tasks: string[]][]}} Kept */

export const forgetChats = () => sessionStorage.removeItem(KEY);

/** @param {import("./types.js").Me} me */
export function chatMemory({ name }) {
  /** @type {Kept | null} */
  const kept = JSON.parse(sessionStorage.getItem(KEY) ?? "null");
  // The tab may have been another user's.
  const own = kept?.caller === name ? kept : undefined;
  const chats = new Map(own?.chats);
  return {
    lastAgent: own?.agent,
    /** @param {string} agent */
    tasksOf: (agent) => chats.get(agent) ?? [],
    /** @param {string} agent @param {string[]} tasks */
    keep(agent, tasks) {
      chats.set(agent, tasks.slice(-MAX_TASKS));
      sessionStorage.setItem(KEY, JSON.stringify({ caller: name, agent, chats: [...chats] }));
    },
  };
}
