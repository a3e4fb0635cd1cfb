// A link to an address that a stranger gave. It shows where it goes.

import { webUrl } from "./address.js";
import { h } from "./dom.js";

const MAX_PATH_SHOWN = 60;

/** The real host in full, with no user name to disguise it, and the start of the rest. @param {URL} url */
function destination({ origin, pathname, search, hash }) {
  const rest = `${pathname}${search}${hash}`.replace(/^\/$/, "");
  return origin + (rest.length > MAX_PATH_SHOWN ? `${rest.slice(0, MAX_PATH_SHOWN)}…` : rest);
}

/** Nothing, unless the target is http(s). @param {string} target @param {(Node | string)[]} [label] */
export function linkView(target, label) {
  const url = webUrl(target);
  if (!url) return undefined;
  const attributes = { href: url.href, title: url.href, target: "_blank", rel: "noreferrer" };
  // Only the address is a link, and `bdi` keeps the label from reordering it.
  const anchor = h("bdi", { dir: "ltr" }, h("a", attributes, destination(url)));
  return label?.length ? h("span", {}, h("bdi", {}, label), " (", anchor, ")") : anchor;
}
