// Shows the Markdown that models write as elements. HTML in it stays text, as does whatever is not understood.

import { h } from "./dom.js";
import { inlineNodes } from "./markdown-inline.js";

/** Reads a block that begins at `lines[start]`, if there is one of its kind. `end` is the line after it.
 * @typedef {(lines: string[], start: number, depth: number) => {view: HTMLElement, end: number} | undefined} Reader */

/** A longer text is shown as it was written. */
const MAX_LENGTH = 50_000;
/** So is one of more lines, since Chromium takes seconds to number a list of thousands. */
const MAX_LINES = 1000;
const MAX_DEPTH = 8;
const MAX_COLUMNS = 30;

const FENCE = /^( {0,3})(`{3,}(?=[^`]*$)|~{3,})/;
const HEADING = /^ {0,3}(#{1,6}) (.*)/s;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( {0,3})(?:[-*+]|(\d{1,9})[.)]) {1,4}/;

/** @param {string} line */
const isBlank = (line) => !line.trim();

/** @param {string} line */
const indentOf = (line) => line.search(/[^ ]|$/);

/** @param {string} line @param {number} most */
const outdented = (line, most) => line.slice(Math.min(most, indentOf(line)));

/** The first line from `start` on that does not belong. @param {string[]} lines @param {number} start @param {(line: string, place: number) => boolean} belongs */
function endOf(lines, start, belongs) {
  let end = start;
  while (end < lines.length && belongs(lines[end], end)) end++;
  return end;
}

/** @type {Reader} */
function readCode(lines, start) {
  const [, indent, fence] = lines[start].match(FENCE) ?? [];
  if (!fence) return undefined;
  const closes = (/** @type {string} */ line) => line.trim().startsWith(fence) && /^(`+|~+)$/.test(line.trim());
  const end = endOf(lines, start + 1, (line) => !closes(line));
  const code = lines.slice(start + 1, end).map((line) => outdented(line, indent.length));
  return { view: h("pre", "code", code.join("\n")), end: end + 1 };
}

/** @type {Reader} */
function readHeading(lines, start) {
  const [, marks, words] = lines[start].match(HEADING) ?? [];
  // The page's own headings come first.
  return marks ? { view: h(marks.length < 3 ? "h3" : "h4", {}, inlineNodes(words)), end: start + 1 } : undefined;
}

/** @type {Reader} */
const readRule = (lines, start) => (RULE.test(lines[start]) ? { view: h("hr"), end: start + 1 } : undefined);

/** @type {Reader} */
function readQuote(lines, start, depth) {
  const end = endOf(lines, start, (line) => QUOTE.test(line));
  const quoted = lines.slice(start, end).map((line) => line.replace(QUOTE, ""));
  return end > start ? { view: h("blockquote", {}, blocks(quoted, depth + 1)), end } : undefined;
}

/** @type {Reader} */
function readList(lines, start, depth) {
  const first = lines[start].match(ITEM);
  if (!first) return undefined;
  const view = first[2] ? h("ol", { start: first[2] }) : h("ul");
  let end = start;
  for (;;) {
    const [marker, indent = "", number] = lines[end]?.match(ITEM) ?? [];
    if (!marker || Boolean(number) !== Boolean(first[2]) || RULE.test(lines[end])) return { view, end };
    const next = endOf(lines, end + 1, (line) => isBlank(line) || indentOf(line) >= indent.length + 2);
    const rest = lines.slice(end + 1, next).map((line) => outdented(line, marker.length));
    view.append(h("li", { value: number }, blocks([lines[end].slice(marker.length), ...rest], depth + 1)));
    end = next;
  }
}

/** @param {string} line */
function cellsOf(line) {
  const inside = line.trim().replace(/^\||(?<!\\)\|$/g, "");
  return inside.split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));
}

/** @param {string[]} lines @param {number} start */
function beginsTable(lines, start) {
  if (!lines[start].includes("|") || !lines[start + 1]?.includes("|")) return false;
  const dashes = cellsOf(lines[start + 1]);
  return dashes.length <= MAX_COLUMNS && dashes.every((cell) => /^:?-+:?$/.test(cell));
}

/** @type {Reader} */
function readTable(lines, start) {
  if (!beginsTable(lines, start)) return undefined;
  const isFigure = cellsOf(lines[start + 1]).map((cell) => /^-+:$/.test(cell));
  /** @param {"th" | "td"} tag @param {string} line */
  function row(tag, line) {
    // One wide row would widen them all, and laying that out can crash the tab.
    const texts = cellsOf(line);
    if (texts.length > isFigure.length) texts.push(texts.splice(isFigure.length - 1).join(" | "));
    const cells = texts.map((text, place) => h(tag, { class: isFigure[place] && "figure" }, inlineNodes(text)));
    return h("tr", {}, cells);
  }
  const end = endOf(lines, start + 2, (line) => line.includes("|"));
  const rows = lines.slice(start + 2, end).map((line) => row("td", line));
  const table = h("table", {}, h("thead", {}, row("th", lines[start])), h("tbody", {}, rows));
  return { view: h("div", "table", table), end };
}

/** @param {string[]} lines @param {number} start */
function readParagraph(lines, start) {
  const goesOn = (/** @type {string} */ line, /** @type {number} */ place) =>
    !isBlank(line) &&
    ![FENCE, HEADING, RULE, QUOTE, ITEM].some((mark) => mark.test(line)) &&
    !beginsTable(lines, place);
  const end = endOf(lines, start + 1, goesOn);
  return { view: h("p", "text", inlineNodes(lines.slice(start, end).join("\n"))), end };
}

const READERS = [readCode, readHeading, readRule, readQuote, readList, readTable];

/** @param {string[]} lines @param {number} depth @returns {HTMLElement[]} */
function blocks(lines, depth) {
  if (depth > MAX_DEPTH) return [h("p", "text", lines.join("\n"))];
  const views = [];
  let start = endOf(lines, 0, isBlank);
  while (start < lines.length) {
    let block;
    for (const read of READERS) block ??= read(lines, start, depth);
    block ??= readParagraph(lines, start);
    views.push(block.view);
    start = endOf(lines, block.end, isBlank);
  }
  return views;
}

/** @param {string} text */
export function markdownView(text) {
  const lines = text.split(/\r?\n/, MAX_LINES + 1);
  const isTooLong = text.length > MAX_LENGTH || lines.length > MAX_LINES;
  return h("div", "markdown", isTooLong ? h("p", "text", text) : blocks(lines, 0));
}
