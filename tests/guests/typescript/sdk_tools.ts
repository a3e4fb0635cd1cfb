// Uses every function of the SDK. The guests in the other languages give the same results.

import { a2a, Content, Failure, http, type Integer, kv, llm, mcp, runtime, task, tools } from "sandgate";

export function useTools() {
  const [good, bad] = tools.callAll([
    { name: "calc__evaluate", arguments: { expression: "2 + 3" } },
    { name: "notes__list", arguments: {} },
  ]);
  const one = tools.call("calc__evaluate", { expression: "6 * 7" }).text;
  const all = [good instanceof Content && good.text, bad instanceof Failure && bad.kind];
  return { listed: tools.listTools().length, one, all };
}

export function useMcp() {
  return {
    tool: mcp.listTools("everything")[0].name,
    called: mcp.callTool("everything", "echo", { message: "hi" }).text,
    parts: mcp.readResource("everything", mcp.listResources("everything")[0].uri).parts.length,
    prompt: mcp.listPrompts("everything")[0].name,
    messages: mcp.getPrompt("everything", "args-prompt", { city: "Oslo" }),
  };
}

/** @name use_a2a */
export function useAgents() {
  const asked = a2a.send("travel", "ask");
  const booked = a2a.send("travel", "Oslo", { taskId: asked.taskId });
  const cancelled = a2a.cancelTask("travel", a2a.start("travel", "hang").taskId ?? "");
  return {
    name: a2a.card("travel").name,
    texts: [asked.content.text, booked.content.text],
    states: [asked.state, a2a.getTask("travel", asked.taskId ?? "").state, cancelled.state],
  };
}

export function useLlm() {
  const answer = llm.complete("Multiply.", { instructions: "Be exact.", tools: tools.listTools(), maxTokens: 50 });
  const [request] = answer.toolRequests;
  const response = { id: request.id, outcome: tools.call(request.name, request.arguments) };
  return [llm.complete(["Multiply.", answer, response]).text, llm.run("Add.", { tools: ["calc__evaluate"] }).text];
}

export function useTask() {
  task.progress("halfway");
  task.sleep(1);
  task.emit("text");
  task.emit(new Content([{ file: new TextEncoder().encode("abc"), mediaType: "text/plain", name: "a.txt" }]));
  return { caller: task.caller().id, task: task.origin()?.taskId ?? null };
}

export function useAsk() {
  const name = task.ask("Which name?", { timeoutMillis: 60_000 });
  return `${name} ${task.ask("How many?", { schema: { type: "integer" } }) + 1}`;
}

export function useRuntime() {
  runtime.log("logged by the guest", "warn");
  console.log("printed by the guest");
  return { config: runtime.config(), seconds: runtime.now().getTime() / 1000, bytes: runtime.randomBytes(5).length };
}

export function useKv() {
  kv.set("a", 1);
  kv.set("b", 2);
  kv.setBytes("c", new TextEncoder().encode("3"));
  kv.remove("b");
  kv.update("a", (count) => count + 10);
  return { a: kv.get("a"), b: kv.get("b") ?? null, keys: [...kv.keys()] };
}

export function useHttp(url: string) {
  const options = { query: { q: "a&b" }, headers: { "X-Sent": "1" }, json: { n: 1 }, timeoutMillis: 60_000 };
  const response = http.post(url, options);
  return { status: response.status, header: response.headers["x-reply"], body: response.json() };
}

export async function useWasi() {
  await new Promise((resolve) => setTimeout(resolve, 1));
  return { random: Math.random(), seconds: Date.now() / 1000 };
}

function draw() {
  const clocks = [Date.now(), performance.now(), runtime.now().getTime()];
  return [...clocks, Math.random(), crypto.randomUUID(), runtime.randomBytes(8)].map(String);
}

export function useJournal(url: string) {
  const before = draw();
  http.post(`${url}/before`, { json: before });
  const answer = task.ask("Go on?");
  const after = draw();
  http.post(`${url}/after`, { json: after });
  return { build: "typescript", before, answer, after };
}

/**
 * Gives the text back.
 * @readOnly
 */
export function echo({ text }: { text: string }) {
  return text;
}

export function useNumbers(id: Integer, rates: number[]) {
  return { id, rates, next: `${id + 1}`, large: 25000000000000000001n };
}

export function relayNumbers(url: string) {
  kv.set("numbers", { ...http.get(url).json(), seen: true });
  const numbers = kv.get("numbers");
  kv.remove("numbers");
  return numbers;
}

export function refuse() {
  throw new Failure("There is no such order.", "not-found");
}

function explode() {
  throw new RangeError("the oven is cold");
}

export const crash = async () => explode();

interface Line {
  /** What to buy. */
  item: string;
  /** @minimum 1 */
  count: Integer;
  size?: "small" | "large" | null;
}

/**
 * Places an order.
 * @param lines What the order is for.
 * @param speed How soon it comes.
 * @idempotent
 */
export function order(
  lines: Line[],
  to: { city: string; floor?: Integer },
  spot: [number, string],
  notes: Record<string, boolean>,
  day: string,
  speed: "slow" | "fast" = "slow",
  coupon: string | null = null,
) {
  return { lines, city: notes && to.city, spot, day, speed, coupon };
}
