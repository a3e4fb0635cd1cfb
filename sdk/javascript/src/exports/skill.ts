// The `skill` export.

import { loadArguments } from "../json";
import { Failure, type Tool } from "../values";
import { lowerContent, lowerTool } from "../wire";
import { attempt } from "./guard";

/** What the build read from one exported function. */
export interface Described {
  tool: Tool;
  exported: string;
  /** The arguments in the order that the function takes them. Absent when it takes them as one object. */
  parameters?: string[];
}

type Functions = Record<string, (...args: unknown[]) => unknown>;

export function bind(plugin: Functions, tools: Described[]) {
  warmUp();
  return exportsOf(plugin, tools);
}

/**
 * StarlingMonkey compiles a function, and sets up a built-in, on first use. This runs during the build, so that each
 * instance finds that done. It calls none of the plugin's own code.
 */
function warmUp() {
  const tool = { name: "warm", description: "", inputSchema: {} };
  const warm = (text: unknown) => lowerContent({ letters: String(text).match(/\w/g) });
  void exportsOf({ warm }, [{ tool, exported: "warm", parameters: ["text"] }]).call("warm", '{"text": "up"}');
}

export function exportsOf(plugin: Functions, tools: Described[]) {
  return {
    describe: () => attempt(() => tools.map(({ tool }) => lowerTool(tool))),

    call: (name: string, json: string) =>
      attempt(async () => {
        const found = tools.find(({ tool }) => tool.name === name);
        const run = found && plugin[found.exported];
        if (!run) throw new Failure(`This plugin has no tool named ${name}.`, "not-found");
        const args = loadArguments(json);
        const given = new Map(Object.entries(args));
        return lowerContent(await run(...(found.parameters?.map((parameter) => given.get(parameter)) ?? [args])));
      }),
  };
}
