// The days of the usage records, which are in UTC and are written YYYY-MM-DD.

import { now } from "./api.js";

const DAY = 86_400_000;

/** @param {number} millis */
const dayAt = (millis) => new Date(millis).toISOString().slice(0, "YYYY-MM-DD".length);

export const today = () => dayAt(now());

/** @param {string} day @param {number} days */
export const plusDays = (day, days) => dayAt(Date.parse(day) + days * DAY);

/** @param {string} from @param {string} to */
export const daysBetween = (from, to) => (Date.parse(to) - Date.parse(from)) / DAY;

/** @param {string} day */
const isThisYear = (day) => day.startsWith(today().slice(0, "YYYY".length));

/** Such as "Dec 31", with the year if it is not this one. @param {string} day */
export function dayName(day, withYear = !isThisYear(day)) {
  const year = withYear ? "numeric" : undefined;
  return new Date(day).toLocaleDateString("en", { timeZone: "UTC", month: "short", day: "numeric", year });
}

/** @param {{since: string, until: string}} period */
export function periodName({ since, until }) {
  const withYear = !isThisYear(since) || !isThisYear(until);
  return since === until ? dayName(since) : `${dayName(since, withYear)} to ${dayName(until, withYear)}`;
}
