// `performance`, on the host's clock, which counts whole milliseconds.

let origin: number | undefined;
let latest = 0;

export const performance = {
  /** When the script first asked. */
  get timeOrigin(): number {
    origin ??= Date.now();
    return origin;
  },

  now(): number {
    const start = performance.timeOrigin;
    latest = Math.max(latest, Date.now() - start);
    return latest;
  },
};
