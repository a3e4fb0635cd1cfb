// Runs as a script, and on StarlingMonkey, whose `fetch` is `wasi:http`.

import { task } from "sandgate";

/**
 * Gets two pages at once, posts the order in which they came, and asks before it posts again.
 * @param {string} url
 */
export async function race(url) {
  /** @type {string[]} */
  const order = [];
  const pages = ["slow", "quick"].map(async (page) => order.push(await (await fetch(`${url}-${page}`)).text()));
  await Promise.race(pages);
  await fetch(`${url}-first`, { method: "POST", body: order[0] });
  await Promise.all(pages);
  await fetch(`${url}-before`, { method: "POST", body: order.join() });
  const answer = task.ask("Go on?");
  await fetch(`${url}-after`, { method: "POST", body: answer });
  return order;
}

/** @param {string} url */
export async function post(url) {
  return fetch(url, { method: "POST", body: "once" }).then(
    (response) => response.text(),
    (error) => `failed: ${error.message}`,
  );
}

/** @param {string} text */
export async function digest(text) {
  const bytes = await new Response(new Blob([text]).stream()).arrayBuffer();
  return new Uint8Array(await crypto.subtle.digest("SHA-256", bytes))[0];
}
