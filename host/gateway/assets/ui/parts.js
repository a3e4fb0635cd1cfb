// Shows the parts of a message or a result.

import { h } from "./dom.js";
import { jsonView, textOrJsonView } from "./json.js";
import { linkView } from "./link-view.js";

/** @typedef {import("./types.js").Part} Part */

const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** @param {Part} part */
function fileView({ raw, url = "", filename, mediaType = "" }) {
  if (raw !== undefined && PICTURES.includes(mediaType)) {
    return h("img", { src: `data:${mediaType};base64,${raw}`, alt: filename ?? "A picture" });
  }
  const type = h("span", "hint", ` ${mediaType}`);
  if (raw !== undefined) {
    // Whatever type a peer claims, the browser must save the file and not open it.
    const href = `data:application/octet-stream;base64,${raw}`;
    return h("p", {}, h("a", { href, download: filename ?? "file" }, filename ?? "Save the file"), type);
  }
  return h("p", {}, linkView(url) ?? h("code", {}, url), type);
}

/** @param {string} text */
const plainView = (text) => h("p", "text", text);

/** @param {Part[]} parts @param {(text: string) => HTMLElement} [proseView] Shows a text that is not JSON. */
export function partsView(parts, proseView = plainView) {
  const views = parts.map((part) => {
    if (part.text === undefined) return "data" in part ? jsonView(part.data) : fileView(part);
    return /^(\{\s*"|\[\s*[{"])/.test(part.text) ? textOrJsonView(part.text) : proseView(part.text);
  });
  return h("div", "parts", views);
}

/** @param {Part[]} parts */
export const textOf = (parts = []) => parts.map((part) => part.text ?? "").join("");

/** Adds a streamed chunk, whose text goes on from the text before it. @param {Part[]} parts @param {Part[]} chunk */
export function appended(parts, chunk) {
  const [last, first] = [parts.at(-1)?.text, chunk[0]?.text];
  if (last === undefined || first === undefined) return [...parts, ...chunk];
  return [...parts.slice(0, -1), { text: last + first }, ...chunk.slice(1)];
}
