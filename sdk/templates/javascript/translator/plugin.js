// A translator makes an A2A agent callable as tools. Export `resultFor` to change what comes back.

/** @import { Agent, Tool, ToolCall } from "sandgate" */

/**
 * Offers the whole agent as one tool.
 * @param {Agent} agent
 * @returns {Tool[]}
 */
export function toolsFor(agent) {
  const inputSchema = { type: "object", properties: { question: { type: "string" } }, required: ["question"] };
  return [{ name: "ask", description: agent.card.description || `Asks ${agent.name}.`, inputSchema }];
}

/**
 * Words the call as a message.
 * @param {Agent} _agent
 * @param {Tool} _tool
 * @param {ToolCall} call
 */
export function messageFor(_agent, _tool, call) {
  return `Answer briefly: ${call.arguments.question}`;
}
