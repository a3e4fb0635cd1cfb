// Line icons, each one path on a grid of 20.

import { svg } from "./dom.js";

const RING = "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14Z";
const PATHS = {
  overview: "M2.5 10.5h3l2.5-6 4 11 2.5-5h3",
  playground: "M5 4h10a2 2 0 0 1 2 2v6a2 2 0 0 1-2 2H9l-4 3v-3a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2Z",
  tasks: "M3 5h8M6 10h8M10 15h7",
  usage: "M3.5 3.5v13h13M7.5 13v-3M11 13V5.5M14.5 13V8",
  approvals: "M10 2.5 4 5v5c0 3.5 2.5 6 6 7.5 3.5-1.5 6-4 6-7.5V5ZM7.5 10l2 2 3-4",
  accounts: "M10 3.5a3 3 0 1 0 0 6 3 3 0 0 0 0-6ZM4 16.5c.5-2.8 2.8-4.2 6-4.2s5.5 1.4 6 4.2",
  plugins: "M10 2.5 3.5 6v8l6.5 3.5 6.5-3.5V6ZM3.5 6 10 9.5 16.5 6M10 9.5v8",
  upstreams: "M3 4h14v5H3ZM3 11h14v5H3ZM6 6.5h.01M6 13.5h.01",
  sun: "M10 7a3 3 0 1 0 0 6 3 3 0 0 0 0-6ZM10 2v2M10 16v2M2 10h2M16 10h2M4.5 4.5l1.2 1.2M14.3 14.3l1.2 1.2M4.5 15.5l1.2-1.2M14.3 5.7l1.2-1.2",
  moon: "M16.5 12A7 7 0 1 1 8 3.5a6.2 6.2 0 0 0 8.5 8.5Z",
  key: "M6.5 10a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7ZM9 11l7.5-7.5M14 6l2.5 2.5",
  leave: "M8 4H5a1 1 0 0 0-1 1v10a1 1 0 0 0 1 1h3M9 10h8M14 7l3 3-3 3",
  keyboard: "M3 5h14v10H3ZM6 8.5h.01M10 8.5h.01M14 8.5h.01M7 12h6",
  check: "m4.5 10.5 3.5 3.5 7.5-8",
  cross: "m5.5 5.5 9 9M14.5 5.5l-9 9",
  alert: `${RING}M10 6.5v4M10 13.5v.01`,
  question: `${RING}M8 8a2 2 0 1 1 3 1.7c-.7.4-1 .7-1 1.3M10 13.8v.01`,
  clock: `${RING}M10 6v4l2.5 2`,
  chevron: "m8 5 5 5-5 5",
  copy: "M7.5 7.5h9v9h-9ZM12.5 4.5v-1h-9v9h1",
  send: "M10 16V4M5 9l5-5 5 5",
  download: "M10 3.5v9M6.5 9l3.5 3.5L13.5 9M4 16.5h12",
  stop: "M6 6h8v8H6Z",
  tool: "M11 2.5 4.5 11H10l-1 6.5L15.5 9H10Z",
  label: "M3 3h6.5l7.5 7.5-6.5 6.5L3 9.5ZM6.75 6.75h.01",
  search: "M9 3.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11ZM13 13l4 4",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
