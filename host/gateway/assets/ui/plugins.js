// The Plugins page: what each component is, what it can reach, and what it was refused.

import { link } from "./address.js";
import { get } from "./api.js";
import { denialsView } from "./denials.js";
import { h, update, updateList } from "./dom.js";
import { capitalised, count } from "./format.js";
import { poll } from "./poll.js";
import { badge, copyButton, emptyState, facts, failureNotice, loading, pageHeader } from "./widgets.js";

/** @typedef {import("./types.js").Plugin} Plugin */

const KINDS = ["plugin", "policy", "translator"];
const MAX_CHIPS = 8;

/** Whether a key of `allow` gives anything. @param {unknown} value */
const gives = (value) => Boolean(value) && (typeof value !== "object" || Object.keys(value ?? {}).length > 0);

/** @param {string} name */
const unversioned = (name) => name.replace(/@.*/, "");

/** One row for each grant that an import needs or that the config gives. @param {Plugin} plugin */
function grantRows({ imports, allow }) {
  const given = new Map(
    Object.entries(allow)
      .filter(([, value]) => gives(value))
      .map(([key, value]) => [`allow.${key}`, value]),
  );
  /** Writing a folder includes reading it. @param {import("./types.js").Import} entry */
  const keyOf = ({ grant, granted }) =>
    grant === "allow.read" && granted && !given.has(grant) ? "allow.write" : grant;
  const keys = new Set([...imports.flatMap((entry) => keyOf(entry) ?? []), ...given.keys()]);
  return [...keys].map((key) => {
    const users = imports.filter((entry) => keyOf(entry) === key);
    const value = given.get(key);

    return h(
      "tr",
      {},
      h(
        "td",
        "mono",
        users.length ? users.map((user) => h("div", {}, unversioned(user.interface))) : h("span", "muted", "—"),
      ),
      h("td", "mono", key, value !== undefined && h("span", "muted", ` = ${JSON.stringify(value)}`)),
      h("td", "figure", given.has(key) ? badge("Granted", "good") : badge("Not granted")),
    );
  });
}

/** @param {Plugin} plugin */
function importsView(plugin) {
  const rows = grantRows(plugin);
  const headings = ["Import", "Grant", "Status"].map((title) =>
    h("th", { scope: "col", class: title === "Status" && "figure" }, title),
  );
  const free = plugin.imports.filter(({ grant }) => !grant).map((entry) => h("li", {}, entry.interface));
  const summary = h(
    "summary",
    { class: "hint", "data-key": `imports ${plugin.kind} ${plugin.name}` },
    `${count(free.length, "import")} with no need of a grant`,
  );
  return [
    rows.length
      ? h("table", "grants", h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows))
      : h("p", "muted", "None of its imports needs a grant."),
    free.length > 0 && h("details", {}, summary, h("ul", "mono muted free-imports", free)),
  ];
}

/** @param {Plugin} plugin */
function tableOf({ name, kind }) {
  return { plugin: `[plugins.${name}]`, translator: `[upstreams.${name}.translator]` }[kind] ?? "its [[policies]]";
}

/** @param {Plugin} plugin */
function toolsView({ name, kind, tools }) {
  const chips = tools.map((tool) =>
    kind === "policy"
      ? h("span", "chip", tool)
      : h("a", { class: "chip", href: link(["playground", "tools", tool]) }, tool),
  );
  const rest = chips.splice(MAX_CHIPS);
  const more = h("summary", { class: "hint", "data-key": `tools ${kind} ${name}` }, `${rest.length} more`);
  return h(
    "div",
    "field",
    h("h3", {}, kind === "policy" ? "Tools that it sees" : count(tools.length, "tool")),
    h("div", "chips", chips),
    rest.length > 0 && h("details", {}, more, h("div", "chips", rest)),
  );
}

/** @param {Plugin} plugin */
function pluginCard(plugin) {
  const { name, kind, source, digest, error } = plugin;
  const shortDigest = digest && h("span", { class: "mono", title: digest }, digest.replace("sha256:", "").slice(0, 16));
  const about = h(
    "div",
    "stack",
    facts({
      Source: h("span", "mono", source),
      "SHA-256": digest && [shortDigest, copyButton("Copy the digest", () => digest)],
    }),
    toolsView(plugin),
  );
  return h(
    "article",
    { class: "card panel", "aria-label": name, "data-row": true, "data-key": `${kind} ${name}`, tabindex: -1 },
    h(
      "header",
      {},
      h("div", "row", h("h2", {}, name), h("span", "hint", capitalised(kind))),
      error ? badge("Down", "bad") : badge("Loaded", "good"),
    ),
    h(
      "div",
      "padded plugin-body",
      error && failureNotice(error),
      about,
      digest && h("div", "field", ...importsView(plugin)),
      denialsView(plugin.denials, tableOf(plugin)),
    ),
  );
}

/** @param {import("./types.js").Visit} visit */
export function pluginsPage({ signal }) {
  const [list, note] = [h("div", "slot stack"), h("div", "slot", loading())];
  const nothing = () =>
    emptyState(
      "plugins",
      "No plugins",
      "Install one with ",
      h("code", {}, "sandgate plugin add SOURCE"),
      ", or start your own with ",
      h("code", {}, "sandgate plugin new NAME"),
      ".",
    );
  const { trouble } = poll({
    signal,
    load: () => get("plugins", signal),
    /** @param {{plugins: Plugin[]}} body */
    show({ plugins }) {
      updateList(
        list,
        plugins.toSorted((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind)),
        pluginCard,
      );
      update(note, plugins.length, () => !plugins.length && h("div", "card", nothing()));
    },
    pause: 3000,
  });
  return [
    pageHeader("Plugins", "Each runs in the sandbox, and reaches only what you have granted it."),
    trouble,
    list,
    note,
  ];
}
