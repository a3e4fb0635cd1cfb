// The `skill` export.

import { Failure, type Tool } from "../values";
import { loadObject, lowerContent, lowerTool } from "../wire";
import { attempt } from "./guard";

/** What the build read from one exported function. */
export interface Described {
  tool: Tool;
  exported: string;
  /** The arguments in the order that the function takes them. Absent when it takes them as one object. */
  parameters?: string[];
}

export function bind(plugin: Record<string, (...args: unknown[]) => unknown>, tools: Described[]) {
  return {
    describe: () => attempt(() => tools.map(({ tool }) => lowerTool(tool))),

    call: (name: string, json: string) =>
      attempt(async () => {
        const found = tools.find(({ tool }) => tool.name === name);
        const run = found && plugin[found.exported];
        if (!run) throw new Failure(`This plugin has no tool named ${name}.`, "not-found");
        const args = loadObject(json);
        const given = new Map(Object.entries(args));
        return lowerContent(await run(...(found.parameters?.map((parameter) => given.get(parameter)) ?? [args])));
      }),
  };
}
