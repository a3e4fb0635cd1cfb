// Numbers and times, as people read them.

import { now } from "./api.js";
import { h } from "./dom.js";

/** @param {number} value */
export const number = (value) => value.toLocaleString("en");

/** Such as "1 tool" or "2 tools". @param {number} value @param {string} noun */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** The end of a UUID, since those of one minute begin alike. Any other id is left whole. @param {string} id */
export const shortId = (id) => (/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(id) ? id.slice(-8) : id);

/** @param {import("./types.js").Usage} usage */
export const tokens = ({ input, output }) => `${number(input)} in · ${number(output)} out`;

/** In the largest unit that fits, with no fraction. @param {number} millis */
export function roughly(millis) {
  const seconds = Math.round(millis / 1000);
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 59.5 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

/** @param {number} millis */
export function duration(millis) {
  if (millis < 9.95) return `${Number(millis.toFixed(1))} ms`;
  if (millis < 999.5) return `${Math.round(millis)} ms`;
  if (millis < 60_000) return `${Number((millis / 1000).toFixed(millis < 10_000 ? 2 : 1))} s`;
  const seconds = Math.round(millis / 1000);
  return seconds < 3600 ? `${Math.floor(seconds / 60)} min ${seconds % 60} s` : roughly(millis);
}

/** @param {number} millis */
export const timeOfDay = (millis) => new Date(millis).toLocaleTimeString([], { hourCycle: "h23" });

/** @param {Date} date */
function relative(date) {
  const age = now() - date.getTime();
  if (Math.abs(age) < 5000) return "just now";
  return age > 0 ? `${roughly(age)} ago` : `in ${roughly(-age)}`;
}

/** Such as "5 min ago", which keeps itself true. @param {string | number} when ISO 8601, or milliseconds. */
export function moment(when) {
  const date = new Date(when);
  if (Number.isNaN(date.getTime())) return h("span", {}, when);
  return h("time", { datetime: date.toISOString(), title: date.toLocaleString() }, relative(date));
}

setInterval(() => {
  for (const time of document.querySelectorAll("time")) {
    const text = relative(new Date(time.dateTime));
    if (time.textContent !== text) time.textContent = text;
  }
}, 5000);
