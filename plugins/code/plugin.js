// `builtin:code`: a model finds tools as declarations, and calls them from a program. It reads these doc comments.

import { searchTools } from "sandgate:code";
import { declarationsOf } from "./declarations.js";
import { runProgram } from "./program.js";

/**
 * Finds tools to call from `run`, and gives their TypeScript declarations, best match first. `…` and `object` mark
 * what was left out; search for a tool's name to see more of it.
 * @param {string} query A few words for what the tool does, or its name.
 * @readOnly
 */
export function search(query) {
  const tools = searchTools(query);
  return tools.length ? declarationsOf(tools) : "No tool matches. Try other words, or fewer.";
}

/**
 * Runs JavaScript (not TypeScript) that calls the tools found with `search`, and gives what it returns and logs.
 * `await tools.name({...})` gives the result's data, or else its text. A failure throws an error with a `kind`.
 * `Promise.all` runs calls at once. Filter and join in the program, and return only what you need.
 * An integer beyond 2^53 is a bigint: write it with an `n`. There are no imports, and nothing is kept between runs.
 * @param {string} code The body of an async function, such as `return (await tools.shop__orders({})).length`.
 */
export function run(code) {
  return runProgram(code);
}
