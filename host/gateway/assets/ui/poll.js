// Keeps a view up to date while it is open and its tab is visible.

import { ApiError } from "./api.js";
import { h, update } from "./dom.js";
import { errorNotice } from "./widgets.js";

/**
 * Loads and shows now, and again after each pause. The last good view stays while loading fails.
 * `trouble` is an element that tells of that failure, and `refresh` loads again at once.
 * @template Data
 * @param {{signal: AbortSignal, load: () => Promise<Data>, show: (data: Data) => void,
 *   pause?: number | ((data?: Data) => number), until?: (data: Data) => boolean}} view
 */
export function poll({ signal, load, show, pause = 2000, until = () => false }) {
  const trouble = h("div", "slot");
  const pauseAfter = typeof pause === "number" ? () => pause : pause;
  let timer = 0;
  let latest = 0;
  let finished = false;

  async function refresh() {
    clearTimeout(timer);
    const round = ++latest;
    const isStale = () => signal.aborted || round !== latest;
    let wait = pauseAfter();
    try {
      const data = await load();
      if (isStale()) return;
      update(trouble, null, () => null);
      show(data);
      finished = until(data);
      wait = pauseAfter(data);
    } catch (error) {
      if (isStale()) return;
      if (error instanceof ApiError) {
        finished = [400, 401, 403, 404].includes(error.status);
        wait = Math.max(wait, error.retryAfter * 1000);
      } else reportError(error);
      update(trouble, String(error), () => errorNotice(error, finished ? "" : "Trying again…"));
    }
    if (!finished) timer = setTimeout(tick, wait);
  }

  const tick = () => finished || document.hidden || refresh();
  document.addEventListener("visibilitychange", tick, { signal });
  signal.addEventListener("abort", () => clearTimeout(timer));
  refresh();
  return { trouble, refresh };
}
