// Where the user is, kept in the URL's fragment so that every view can be linked to: #/tasks/ID?state=failed

/** @param {string[]} path @param {Record<string, string> | URLSearchParams} [query] */
export function link(path, query) {
  const search = String(new URLSearchParams(query));
  return `#/${path.map(encodeURIComponent).join("/")}${search && `?${search}`}`;
}

/** @param {string} part */
function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/** @param {string} address */
export function parseAddress(address) {
  const [path, search] = address.slice(1).split("?");
  return { path: path.split("/").filter(Boolean).map(decoded), query: new URLSearchParams(search) };
}

export const currentAddress = () => parseAddress(location.hash);

/** Changes the address without opening the page again. @param {string} address */
export const replaceAddress = (address) => history.replaceState(null, "", address);

/** Nothing, unless it is an http(s) URL: one of another scheme could run as a script. @param {unknown} text */
export function webUrl(text) {
  const url = typeof text === "string" && URL.canParse(text) ? new URL(text) : undefined;
  return url?.protocol === "http:" || url?.protocol === "https:" ? url : undefined;
}

/** Takes this tab to another site. @param {URL | undefined} url As `webUrl` gives it. */
export function leaveFor(url) {
  if (!url) throw new Error("The address to go on to is not an http(s) URL.");
  // That site must not be able to steer the tab that opened this one.
  window.opener = null;
  location.assign(url);
}

/** The code of a sign-in link, #sign-in=CODE, which this takes out of the address and the tab's history. */
export function takeSignInCode() {
  const code = location.hash.match(/^#sign-in=(.*)/)?.[1];
  if (code === undefined) return undefined;
  replaceAddress(link([]));
  return decoded(code);
}
