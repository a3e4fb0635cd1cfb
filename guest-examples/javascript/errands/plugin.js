// Sees a request through with another agent, and reports the outcome to a webhook.

import { a2a, Failure, runtime, task } from "sandgate";

/**
 * Hands a request to another agent, and passes its questions on to the person who asked.
 * @param {string} agent The agent's name in the gateway's config.
 * @param {string} request What the agent should do.
 */
export async function run(agent, request) {
  const { name } = a2a.card(agent);
  task.progress(`Asking ${name}`);
  let reply = a2a.send(agent, request);
  while (reply.state === "input-required" && reply.taskId) {
    reply = a2a.send(agent, askOrCancel(agent, reply.taskId, `${name} asks: ${reply.content.text}`), reply);
  }
  await report(`${name}, asked "${request}" by ${task.caller().id}: ${reply.content.text || reply.state}`);
  if (reply.state !== "completed") throw new Failure(`${name} ended as ${reply.state}: ${reply.content.text}`);
  return reply.content;
}

/**
 * Without an answer, the other agent's task would wait for ever.
 * @param {string} agent
 * @param {string} taskId
 * @param {string} question
 */
function askOrCancel(agent, taskId, question) {
  try {
    return task.ask(question);
  } catch (error) {
    a2a.cancelTask(agent, taskId);
    throw error;
  }
}

/**
 * The errand is done by now, so a webhook that fails must not fail the call.
 * @param {string} text
 */
async function report(text) {
  const { webhook } = runtime.config();
  if (!webhook) return;
  try {
    const headers = { "content-type": "application/json" };
    const response = await fetch(webhook, { method: "POST", headers, body: JSON.stringify({ text }) });
    if (!response.ok) throw new Error(`status ${response.status}`);
  } catch (error) {
    runtime.log(`The webhook was not told: ${error}`, "warn");
  }
}
