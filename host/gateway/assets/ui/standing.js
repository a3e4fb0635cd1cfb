// How a source or a model stands, in the same words on every page.

/**
 * An upstream that lists its tools only for a person has an error until somebody connects, and is not down.
 * @param {{ready: boolean, error?: string, awaitsAccount?: boolean}} source
 * @returns {[label: string, tone: import("./widgets.js").Tone]}
 */
export function healthOf({ ready, error, awaitsAccount }) {
  if (ready) return ["Up", "good"];
  if (awaitsAccount) return ["Needs an account", "waiting"];
  return error ? ["Down", "bad"] : ["Starting", "waiting"];
}

/** @param {Parameters<typeof healthOf>[0]} source */
export const isDown = (source) => healthOf(source)[1] === "bad";
