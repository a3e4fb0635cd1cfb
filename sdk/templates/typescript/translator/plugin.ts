// A translator makes an A2A agent callable as tools. Export `resultFor` to change what comes back.

import type { Agent, Tool, ToolCall } from "sandgate";

/** Offers the whole agent as one tool. */
export function toolsFor(agent: Agent): Tool[] {
  const inputSchema = { type: "object", properties: { question: { type: "string" } }, required: ["question"] };
  return [{ name: "ask", description: agent.card.description || `Asks ${agent.name}.`, inputSchema }];
}

/** Words the call as a message. */
export function messageFor(_agent: Agent, _tool: Tool, call: ToolCall): string {
  return `Answer briefly: ${call.arguments.question}`;
}
