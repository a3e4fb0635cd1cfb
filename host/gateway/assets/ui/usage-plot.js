// A plot of stacked bars by day. Its legend tells the totals, or the bar that the pointer or the arrow keys have picked.

import { roundedUp } from "./chart.js";
import { fill, h } from "./dom.js";
import { number } from "./format.js";
import { dayName, daysBetween, periodName } from "./usage-days.js";
import { total } from "./usage-sums.js";

/** @typedef {import("./usage-sums.js").Bar} Bar */
/** @typedef {{label: string, tone: string, value: (sums: import("./types.js").UsageSums) => number}} Series */

const MAX_STEPS = 4;

/** The values on the axis, from the top down to zero. @param {number} most */
function ticksFor(most) {
  const step = roundedUp(Math.max(most / MAX_STEPS, 1));
  const steps = Math.max(Math.ceil(most / step), 1);
  return Array.from({ length: steps + 1 }, (_, place) => (steps - place) * step);
}

/** The last bar has a label, and so have some before it, evenly spaced. @param {Bar[]} bars */
function dayAxis(bars) {
  // Names that have a year are twice as wide.
  const most = dayName(bars[0].since).includes(",") ? 3 : 4;
  const every = Math.ceil(bars.length / most);
  const labels = bars.map(({ since }, place) => {
    const hasLabel = (bars.length - 1 - place) % every === 0;
    return hasLabel && h("span", { "--at": (place + 0.5) / bars.length }, dayName(since));
  });
  return h("div", "day-axis hint", labels);
}

/** @param {string} name What is counted. @param {Series[]} series From the bottom up. @param {Bar[]} bars */
export function dayPlot(name, series, bars) {
  const width = daysBetween(bars[0].since, bars[0].until) + 1;
  const title = `${name} ${width === 1 ? "by day" : `per ${width} days`}`;
  const whole = { ...total(bars), since: bars[0].since, until: bars[bars.length - 1].until };
  const ticks = ticksFor(Math.max(...bars.map((bar) => series.reduce((sum, { value }) => sum + value(bar), 0))));
  const columns = bars.map((bar) => {
    const shown = series.filter(({ value }) => value(bar) > 0);
    const parts = shown.map(({ tone, value }) => h("span", { class: tone, "--share": value(bar) / ticks[0] }));
    return h("div", {}, parts);
  });
  const label = `${title}. Arrow keys pick a bar.`;
  const plot = h("div", { class: "day-bars", tabindex: 0, role: "img", "aria-label": label }, columns);
  plot.style.setProperty("--steps", String(ticks.length - 1));
  const legend = h("p", { class: "day-legend", "aria-live": "polite" });
  let picked = Number.NaN;

  /** @param {number} place Or -1 for none. */
  function pick(place) {
    if (place === picked) return;
    picked = place;
    const bar = bars[place] ?? whole;
    const figures = series.map(({ label, tone, value }) =>
      h("span", `swatch ${tone}`, h("strong", {}, number(value(bar))), ` ${label} `),
    );
    fill(legend, figures, h("span", "hint", periodName(bar)));
    for (const [index, column] of columns.entries()) column.classList.toggle("picked", index === place);
  }

  /** @param {PointerEvent} event */
  function pickAt({ clientX }) {
    const { left, width } = plot.getBoundingClientRect();
    pick(Math.floor(((clientX - left) / width) * bars.length));
  }

  plot.addEventListener("pointerdown", pickAt);
  plot.addEventListener("pointermove", pickAt);
  // A finger leaves as soon as it is lifted, which is before its owner has read the legend.
  plot.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || pick(-1));
  plot.addEventListener("blur", () => pick(-1));
  plot.addEventListener("keydown", ({ key }) => {
    if (key === "ArrowLeft") pick((picked <= 0 ? bars.length : picked) - 1);
    if (key === "ArrowRight") pick((picked + 1) % bars.length);
  });
  pick(-1);

  const values = ticks.map((tick) => h("span", {}, tick.toLocaleString("en", { notation: "compact" })));
  return h(
    "figure",
    { class: "card day-plot", "aria-label": title },
    h("figcaption", {}, h("h2", {}, title), legend),
    h("div", "value-axis hint", values),
    plot,
    dayAxis(bars),
  );
}
