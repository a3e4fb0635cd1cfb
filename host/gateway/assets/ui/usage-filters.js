// What the Usage page is narrowed to: a period, and a caller, a tool or a model. All of it is kept in the address.

import { link } from "./address.js";
import { h } from "./dom.js";
import { capitalised } from "./format.js";
import { icon } from "./icons.js";
import { plusDays, today } from "./usage-days.js";
import { form } from "./widgets.js";

/** @typedef {Record<string, string>} Filters */

const NAMES = ["caller", "tool", "model"];
const PERIODS = { Today: 1, "7 days": 7, "30 days": 30, "90 days": 90 };

/** @param {URLSearchParams} query @returns {Filters} */
export const filtersOf = (query) =>
  Object.fromEntries([...query].filter(([name, value]) => value && ["since", "until", ...NAMES].includes(name)));

/** The address with some filters changed. An empty one is removed. @param {Filters} filters @param {Filters} changes */
export const addressWith = (filters, changes) =>
  link(["usage"], filtersOf(new URLSearchParams({ ...filters, ...changes })));

/** @param {Filters} filters @param {() => unknown} reload For a choice that leaves the address as it is. */
export function filterBar(filters, reload) {
  /** @param {Filters} changes */
  function choose(changes) {
    const address = addressWith(filters, changes);
    if (location.hash === address) reload();
    else location.hash = address;
  }

  const presets = Object.entries(PERIODS).map(([name, days]) => {
    const since = () => plusDays(today(), 1 - days);
    const onclick = () => choose({ since: since(), until: today() });
    return { since, button: h("button", { type: "button", "data-key": name, onclick }, name) };
  });
  const [since, until] = Object.entries({ since: "First day", until: "Last day" }).map(([name, label]) =>
    h("input", { type: "date", value: filters[name], max: "9999-12-31", "aria-label": label, "data-key": name }),
  );
  const dates = form(
    { class: "usage-dates" },
    () => choose({ since: since.value, until: until.value }),
    since,
    h("span", "muted", "to"),
    until,
    h("button", { class: "button", "data-key": "show" }, "Show"),
  );
  const chips = NAMES.filter((name) => filters[name]).map((name) =>
    h(
      "a",
      { class: "button usage-chip", href: addressWith(filters, { [name]: "" }), title: "Remove this filter" },
      h("span", "muted", `${capitalised(name)} `),
      h("span", "clip", filters[name]),
      icon("cross"),
    ),
  );
  const buttons = presets.map(({ button }) => button);
  const periods = h("div", { class: "segments", role: "group", "aria-label": "Period" }, buttons);
  return {
    element: h("div", "usage-filters", periods, dates, chips),
    /** The gateway chooses the days that the address leaves out. @param {{since: string, until: string}} period */
    showPeriod(period) {
      since.defaultValue = period.since;
      until.defaultValue = period.until;
      for (const preset of presets) {
        preset.button.ariaPressed = String(period.until === today() && period.since === preset.since());
      }
    },
  };
}
