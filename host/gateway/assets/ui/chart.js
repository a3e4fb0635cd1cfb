// A bar chart over time. It tells the total, or the bar that the pointer or the arrow keys have picked.

import { h, update } from "./dom.js";
import { timeOfDay } from "./format.js";

/** @typedef {import("./types.js").Bucket} Bucket */

/** The next of 1, 2, 5, 10, 20 … @param {number} value */
export function roundedUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}

/**
 * `peak` is drawn faintly behind `value`.
 * @param {{title: string, tone: string, unit: (value: number) => string, value: (bucket: Bucket) => number,
 *   peak?: (bucket: Bucket) => number, note: (bucket: Bucket) => string}} series
 */
export function barChart({ title, tone, unit, value, peak = value, note }) {
  const [readout, top, since] = [h("p"), h("span", "chart-top hint"), h("span")];
  const plot = h("div", {
    class: "plot",
    tabindex: 0,
    role: "img",
    "aria-label": `${title} over time. Arrow keys pick a bar.`,
  });
  /** @type {Bucket[]} */
  let bars = [];
  /** @type {Bucket} */
  let total;
  let picked = -1;

  /** @param {number} place */
  function pick(place) {
    picked = place;
    const bucket = bars[place] ?? total;
    const words = [note(bucket), bars[place] && `at ${timeOfDay(bucket.at * 1000)}`].filter(Boolean).join(" ");
    update(readout, [value(bucket), words], () => [
      h("strong", {}, unit(value(bucket))),
      " ",
      h("span", "hint", words),
    ]);
    for (const [index, bar] of [...plot.children].entries()) bar.classList.toggle("picked", index === place);
  }

  plot.addEventListener("pointermove", ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    pick(Math.floor(((clientX - left) / width) * bars.length));
  });
  plot.addEventListener("keydown", ({ key }) => {
    if (key === "ArrowLeft") pick((picked <= 0 ? bars.length : picked) - 1);
    if (key === "ArrowRight") pick((picked + 1) % bars.length);
  });
  for (const event of ["pointerleave", "blur"]) plot.addEventListener(event, () => pick(-1));

  const axis = h("div", "chart-axis hint", since, h("span", {}, "now"));
  return {
    element: h(
      "figure",
      { class: `chart ${tone}`, "aria-label": title },
      h("figcaption", {}, h("h3", {}, title), readout),
      top,
      plot,
      axis,
    ),
    /** @param {Bucket[]} buckets @param {Bucket} sum */
    show(buckets, sum) {
      [bars, total] = [buckets, sum];
      const most = roundedUp(Math.max(5, ...bars.map(peak)));
      top.textContent = unit(most);
      since.textContent = timeOfDay(bars[0].at * 1000);
      update(plot, bars, () =>
        bars.map((bar) =>
          h("span", { class: peak(bar) > 0 && "filled", "--value": value(bar) / most, "--peak": peak(bar) / most }),
        ),
      );
      pick(picked);
    },
  };
}
