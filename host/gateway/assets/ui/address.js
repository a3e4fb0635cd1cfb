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

export function currentAddress() {
  const [path, search] = location.hash.slice(1).split("?");
  return { path: path.split("/").filter(Boolean).map(decoded), query: new URLSearchParams(search) };
}

/** Changes the address without opening the page again. @param {string} address */
export const replaceAddress = (address) => history.replaceState(null, "", address);

/** The code of a sign-in link, #sign-in=CODE, which this takes out of the address and the tab's history. */
export function takeSignInCode() {
  const code = location.hash.match(/^#sign-in=(.*)/)?.[1];
  if (code === undefined) return undefined;
  replaceAddress(link([]));
  return decoded(code);
}
