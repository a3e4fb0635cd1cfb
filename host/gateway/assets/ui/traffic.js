// Plots of calls, errors and latency over a chosen time.

import { now } from "./api.js";
import { barChart } from "./chart.js";
import { h } from "./dom.js";
import { duration, number } from "./format.js";
import { panel } from "./widgets.js";

/** @typedef {import("./types.js").Bucket} Bucket */

const BARS = 30;
const RANGES = { "5 min": 300, "15 min": 900, "1 h": 3600 };

/** @param {number} at @param {Bucket[]} buckets @returns {Bucket} */
function merged(at, buckets) {
  /** @param {(bucket: Bucket) => number} value */
  const sum = (value) => buckets.reduce((total, bucket) => total + value(bucket), 0);
  const calls = sum((bucket) => bucket.calls);
  return {
    at,
    calls,
    errors: sum((bucket) => bucket.errors),
    millis: calls && sum((bucket) => bucket.millis * bucket.calls) / calls,
    maxMillis: buckets.reduce((most, bucket) => Math.max(most, bucket.maxMillis), 0),
  };
}

/** One bucket for each bar, up to now. @param {Bucket[]} buckets @param {number} seconds */
function binned(buckets, seconds) {
  const width = seconds / BARS;
  const latest = buckets.reduce((most, { at }) => Math.max(most, at), now() / 1000);
  const first = (Math.floor(latest / width) - BARS + 1) * width;
  const bins = Array.from({ length: BARS }, () => /** @type {Bucket[]} */ ([]));
  for (const bucket of buckets) bins[Math.floor((bucket.at - first) / width)]?.push(bucket);
  return bins.map((bin, place) => merged(first + place * width, bin));
}

export function trafficPanel() {
  const charts = [
    barChart({ title: "Calls", tone: "calls", unit: number, value: ({ calls }) => calls, note: () => "" }),
    barChart({
      title: "Errors",
      tone: "failures",
      unit: number,
      value: ({ errors }) => errors,
      note: ({ errors, calls }) => (errors ? `${Number(((100 * errors) / calls).toPrecision(2))}% of calls` : ""),
    }),
    barChart({
      title: "Latency",
      tone: "latency",
      unit: duration,
      value: ({ millis }) => millis,
      peak: ({ maxMillis }) => maxMillis,
      note: ({ calls, maxMillis }) => (calls ? `mean · slowest ${duration(maxMillis)}` : ""),
    }),
  ];
  let seconds = RANGES["5 min"];
  /** @type {Bucket[]} */
  let buckets = [];

  const ranges = Object.entries(RANGES).map(([name, value]) => {
    const onclick = () => {
      seconds = value;
      draw();
    };
    return h("button", { type: "button", value, onclick }, name);
  });

  function draw() {
    const bars = binned(buckets, seconds);
    for (const chart of charts) chart.show(bars, merged(0, bars));
    for (const button of ranges) button.ariaPressed = String(Number(button.value) === seconds);
  }

  const scope = h("span", "hint clip");
  const controls = h(
    "div",
    "row",
    scope,
    h("div", { class: "segments", role: "group", "aria-label": "Time shown" }, ranges),
  );
  return {
    element: panel(
      "Traffic",
      controls,
      h(
        "div",
        "charts",
        charts.map((chart) => chart.element),
      ),
    ),
    /** @param {import("./types.js").Overview} overview @param {string} [source] */
    show({ activity }, source) {
      buckets = Object.entries(activity).flatMap(([name, own]) => (!source || name === source ? own : []));
      scope.textContent = source ? `Only ${source}` : "All sources";
      draw();
    },
  };
}
