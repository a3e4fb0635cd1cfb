// Links to the newer and older pages of a list. A token leads only to older ones, so the address keeps each token
// that was followed.

import { link } from "./address.js";
import { h } from "./dom.js";

/** The query for the page that an address names. @param {URLSearchParams} query */
export function pageQuery(query) {
  const pageToken = query.getAll("pageToken").at(-1);
  return { pageSize: "50", ...(pageToken && { pageToken }) };
}

/** @param {string[]} path @param {URLSearchParams} query @param {string | undefined} next The token of the older page. */
export function pageLinks(path, query, next) {
  const trail = query.getAll("pageToken");
  /** @param {string} label @param {string[]} tokens */
  function pageLink(label, tokens) {
    const place = new URLSearchParams(query);
    place.delete("pageToken");
    for (const token of tokens) place.append("pageToken", token);
    return h("a", { class: "button", href: link(path, place), "data-key": label }, label);
  }
  return [
    trail.length > 1 && pageLink("Newest", []),
    trail.length > 0 && pageLink("Newer", trail.slice(0, -1)),
    next && pageLink("Older", [...trail, next]),
  ];
}
