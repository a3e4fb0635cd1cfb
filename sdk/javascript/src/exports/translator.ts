// The `translator` export.

import type * as wit from "sandgate:plugin/types@0.1.0";
import type { Agent, Translator } from "../hooks";
import { loadObject } from "../json";
import { liftCall, liftReply, liftTool, lowerContent, lowerTool } from "../wire";
import { attempt } from "./guard";

type WitAgent = { name: string; card: string };

export function bind(plugin: Translator) {
  return {
    toolsFor: (agent: WitAgent) => attempt(async () => (await plugin.toolsFor(liftAgent(agent))).map(lowerTool)),

    messageFor: (agent: WitAgent, tool: wit.Tool, call: wit.ToolCall) =>
      attempt(async () => lowerContent(await plugin.messageFor(liftAgent(agent), liftTool(tool), liftCall(call)))),

    resultFor: (call: wit.ToolCall, reply: wit.Reply) =>
      attempt(async () =>
        plugin.resultFor ? lowerContent(await plugin.resultFor(liftCall(call), liftReply(reply))) : reply.content,
      ),
  };
}

function liftAgent({ name, card }: WitAgent): Agent {
  return { name, card: loadObject(card) };
}
