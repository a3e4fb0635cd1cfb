// The Markdown within a line. It is a stranger's text, so it loads nothing, and each link shows where it goes.

import { h } from "./dom.js";
import { linkView } from "./link-view.js";

const MAX_DEPTH = 5;

// Each span has a greatest length, so that a text of openings that never close takes linear time.
const SPANS = [
  /\\(?<escaped>[!-/:-@[-`{-~])/,
  /(?<!`)(?<ticks>`{1,3})(?!`)(?<code>.{1,1000}?)(?<!`)\k<ticks>(?!`)/,
  /(?<image>!?)\[(?<label>[^[\]]{0,500})\]\((?<target>(?:[^\s()]|\([^\s()]{0,100}\)){1,2000})(?: "[^"]{0,200}")?\)/,
  /<(?<angled>https?:\/\/[^\s<>]{1,2000})>/,
  /\b(?<bare>https?:\/\/(?:[^\s<>()]|\([^\s<>()]{0,100}\)){1,2000}(?<![.,:;!?'"*_~\]]))/,
  /\*\*(?=\S)(?<strong>.{1,1000}?)(?<=\S)\*\*(?!\*)/,
  /(?<![\w*])\*(?=[^\s*])(?<starred>.{1,1000}?)(?<=[^\s*])\*(?![\w*])/,
  /\b_(?=[^\s_])(?<underscored>.{1,1000}?)(?<=[^\s_])_\b/,
  /~~(?=\S)(?<struck>.{1,1000}?)(?<=\S)~~/,
];
const SPAN = new RegExp(SPANS.map(({ source }) => source).join("|"), "gs");

/** How many spans a text is inside, and whether one is a link. @typedef {{depth: number, inLink: boolean}} Nesting */

/** @param {Record<string, string | undefined>} span @param {Nesting} nesting */
function spanView({ escaped, code, image, label = "", target, angled, bare, strong, struck, ...span }, nesting) {
  /** @param {string} text */
  const inner = (text, inLink = nesting.inLink) => inlineNodes(text, { depth: nesting.depth + 1, inLink });
  const stressed = span.starred ?? span.underscored;
  if (escaped) return escaped;
  if (code) return h("code", {}, code);
  if (strong) return h("strong", {}, inner(strong));
  if (stressed) return h("em", {}, inner(stressed));
  if (struck) return h("del", {}, inner(struck));
  if (nesting.inLink) return undefined;
  if (!target) return linkView(angled ?? bare ?? "");
  if (image) return linkView(target, [label ? `Image: ${label}` : "Image"]);
  return linkView(target, label === target ? [] : inner(label, true));
}

/** @param {string} text @param {Nesting} nesting @returns {(Node | string)[]} */
export function inlineNodes(text, nesting = { depth: 0, inLink: false }) {
  const nodes = [];
  let end = 0;
  for (const { 0: written, groups = {}, index } of nesting.depth < MAX_DEPTH ? text.matchAll(SPAN) : []) {
    nodes.push(text.slice(end, index), spanView(groups, nesting) ?? written);
    end = index + written.length;
  }
  return [...nodes, text.slice(end)].filter(Boolean);
}
