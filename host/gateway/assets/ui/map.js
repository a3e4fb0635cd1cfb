// The way of a call, as a map: callers, agents, policies, then plugins and upstreams.

import { now } from "./api.js";
import { h, svg, update } from "./dom.js";
import { count, number } from "./format.js";
import { healthOf } from "./standing.js";
import { panel } from "./widgets.js";

/** @typedef {import("./types.js").Overview} Overview */
/** @typedef {import("./types.js").Source} Source */
/** @typedef {import("./dom.js").Child} Child */

const MAX_CALLERS = 6;
/** A wire shows traffic for this long after a call. */
const LIVE_MILLIS = 20_000;

/** @param {string} name @param {string} note @param {number} [calls] */
function label(name, note, calls) {
  const tally = calls ? h("span", { class: "figure hint", title: count(calls, "call") }, number(calls)) : null;
  const words = h(
    "span",
    "node-words",
    h("strong", { class: "clip", title: name }, name),
    h("span", { class: "hint clip", title: note }, note),
  );
  return [words, tally];
}

/** @param {string} title @param {string} classes @param {HTMLElement[]} nodes @param {string} none */
function column(title, classes, nodes, none) {
  const content = nodes.length ? nodes : h("div", "node vacant hint", none);
  return h(
    "div",
    { class: "map-column", role: "group", "aria-label": title },
    h("h3", {}, title),
    h("div", `nodes ${classes}`, content),
  );
}

/** @param {Source} source */
function sourceNote(source) {
  const { kind, ready, tools, protocols = [], confinement } = source;
  if (!ready) return healthOf(source)[0];
  if (kind === "policy") return "Up";
  const what = protocols.join(", ").toUpperCase() || (kind === "plugin" ? "Plugin" : "Upstream");
  return `${confinement === "none" ? "Not confined · " : ""}${what} · ${count(tools, "tool")}`;
}

/** Joins the columns with curves. @param {HTMLElement} columns @param {SVGElement} wires */
function drawWires(columns, wires) {
  const origin = columns.getBoundingClientRect();
  const [agents, policies] = columns.querySelectorAll(".gate");
  if (!policies) return;
  /** @param {Element} from @param {Element} to @param {Element} [like] The node whose state the wire shows. */
  function wire(from, to, like) {
    const [a, b] = [from.getBoundingClientRect(), to.getBoundingClientRect()];
    const [x1, y1] = [a.right - origin.left, a.top + a.height / 2 - origin.top];
    const [x2, y2] = [b.left - origin.left, b.top + b.height / 2 - origin.top];
    const middle = (x1 + x2) / 2;
    return {
      d: `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}`,
      class: like?.getAttribute("data-wire") ?? "",
    };
  }
  const paths = [
    ...[...columns.querySelectorAll(".callers > *")].map((node) => wire(node, agents, node)),
    wire(agents, policies, columns.querySelector('[data-wire="live"]') ?? undefined),
    ...[...columns.querySelectorAll(".sources > *")].map((node) => wire(policies, node, node)),
  ];
  update(wires, paths, () => paths.map((path) => svg("path", path)));
}

/** @param {AbortSignal} signal @param {(source: string | undefined) => void} choose */
export function gatewayMap(signal, choose) {
  const [columns, hint] = [h("div", "map-columns"), h("span", "hint")];
  const wires = svg("svg", { class: "wires", "aria-hidden": "true" });
  const resizes = new ResizeObserver(() => drawWires(columns, wires));
  resizes.observe(columns);
  signal.addEventListener("abort", () => resizes.disconnect());
  /** When each caller's count was last seen to grow. @type {Map<string, {calls: number, at: number}>} */
  const seen = new Map();

  /** @param {Overview["callers"][number]} caller */
  function isCalling({ name, calls }) {
    const before = seen.get(name) ?? { calls, at: 0 };
    const at = calls > before.calls ? now() : before.at;
    seen.set(name, { calls, at });
    return now() - at < LIVE_MILLIS;
  }

  /** @param {Overview} overview @param {string} [chosen] */
  function show({ agents, models, activity, ...overview }, chosen) {
    const callers = overview.callers
      .map((caller) => ({ ...caller, live: isCalling(caller) }))
      .sort((a, b) => b.calls - a.calls);
    const sources = overview.sources.map((source) => {
      const buckets = Object.hasOwn(activity, source.name) ? activity[source.name] : [];
      const live = buckets.some(({ at }) => now() - at * 1000 < LIVE_MILLIS);
      return { ...source, live, calls: buckets.reduce((sum, { calls }) => sum + calls, 0) };
    });

    /** @param {(typeof sources)[number]} source */
    function sourceNode(source) {
      const dot = h("span", `dot ${healthOf(source)[1]}`);
      const content = [dot, label(source.name, sourceNote(source), source.calls)];
      if (source.kind === "policy") return h("div", "node", content);
      const wire = healthOf(source)[1] === "bad" ? "down" : source.live && "live";
      const pressed = String(source.name === chosen);
      const onclick = () => choose(source.name);
      return h(
        "button",
        {
          type: "button",
          class: "node",
          "aria-pressed": pressed,
          "data-wire": wire,
          "data-key": `source ${source.name}`,
          "data-row": true,
          onclick,
        },
        content,
      );
    }

    /** @param {Overview["agents"][number]} agent */
    function agentNode({ id, name, model }) {
      const isDown = models.some((other) => other.name === model && other.error);
      const note = isDown ? `Down · ${model}` : (model ?? "No model");
      return h("div", { class: "node", "data-wire": isDown && "down" }, label(name || id, note));
    }

    const showAll = h(
      "button",
      { type: "button", class: "field-action", onclick: () => choose(undefined) },
      "Show all",
    );
    update(hint, chosen, () => (chosen ? [`Only ${chosen} `, showAll] : "Choose a source to see only its traffic"));
    update(columns, [callers, agents, models, sources, chosen], () => {
      const callerNodes = callers
        .slice(0, MAX_CALLERS)
        .map(({ name, roles, admin, calls, live }) =>
          h(
            "div",
            { class: "node", "data-wire": live && "live" },
            label(name, admin ? "Admin" : roles.join(", ") || "Caller", calls),
          ),
        );
      if (callers.length > MAX_CALLERS)
        callerNodes.push(h("div", "node vacant hint", `and ${callers.length - MAX_CALLERS} more`));
      return [
        column("Callers", "callers", callerNodes, "Nobody has called yet"),
        column("Agents", "gate", agents.map(agentNode), "None"),
        column(
          "Policies",
          "gate",
          sources.filter(({ kind }) => kind === "policy").map(sourceNode),
          "None: every call passes",
        ),
        column(
          "Plugins and upstreams",
          "sources",
          sources.filter(({ kind }) => kind !== "policy").map(sourceNode),
          "None is configured",
        ),
      ];
    });
    drawWires(columns, wires);
  }

  return { element: panel("Map", hint, h("div", "map", wires, columns)), show };
}
