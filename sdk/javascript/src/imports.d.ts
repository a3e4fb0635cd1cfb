// The WIT imports, as jco and the gateway's own engine present them. A function whose WIT result is an error throws it as `payload`.

declare module "sandgate:plugin/types@0.1.0" {
  type Case<Tag, Value> = { tag: Tag; val: Value };
  type Tool = { name: string; description: string; inputSchema: string; extra?: string };
  type ToolCall = { name: string; arguments: string; protocol?: string; extra?: string };
  type FileSource = Case<"bytes", Uint8Array> | Case<"url", string>;
  type File = { name?: string; mediaType: string; source: FileSource; extra?: string };
  type Part = Case<"text", string> | Case<"data", string> | Case<"file", File> | Case<"other", string>;
  type Content = { parts: Part[]; metadata?: string };
  type Reply = { state: string; content: Content; taskId?: string; contextId?: string; extra?: string };
  type Failure = { kind: string; message: string; extra?: string };
  type Result<T> = Case<"ok", T> | Case<"err", Failure>;
}

declare module "sandgate:plugin/tools@0.1.0" {
  import type { Content, Result, Tool, ToolCall } from "sandgate:plugin/types@0.1.0";

  function listTools(): Tool[];
  function call(call: ToolCall): Content;
  function callAll(calls: ToolCall[]): Result<Content>[];
}

declare module "sandgate:plugin/mcp@0.1.0" {
  import type { Content, Tool } from "sandgate:plugin/types@0.1.0";

  function listTools(upstream: string): Tool[];
  function callTool(upstream: string, name: string, args: string): Content;
  function listResources(upstream: string): string[];
  function readResource(upstream: string, uri: string): Content;
  function listPrompts(upstream: string): string[];
  function getPrompt(upstream: string, name: string, args: string): string;
}

declare module "sandgate:plugin/a2a@0.1.0" {
  import type { Content, Reply } from "sandgate:plugin/types@0.1.0";

  type Message = { content: Content; taskId?: string; contextId?: string };
  function card(upstream: string): string;
  function send(upstream: string, message: Message): Reply;
  function start(upstream: string, message: Message): Reply;
  function getTask(upstream: string, taskId: string): Reply;
  function cancelTask(upstream: string, taskId: string): Reply;
}

declare module "sandgate:plugin/llm@0.1.0" {
  import type { Case, Content, Result, Tool } from "sandgate:plugin/types@0.1.0";

  type ToolRequest = { id: string; name: string; arguments: string; extra?: string };
  type Answer = { text: string; toolRequests: ToolRequest[]; extra?: string };
  type Turn =
    Case<"user", Content> | Case<"assistant", Answer> | Case<"tool", { id: string; outcome: Result<Content> }>;
  type Prompt = { instructions?: string; turns: Turn[]; options?: string };
  function complete(prompt: Prompt, tools: Tool[]): Answer;
  function run(prompt: Prompt, tools: string[]): Content;
}

declare module "sandgate:plugin/task@0.1.0" {
  import type { Content, Part } from "sandgate:plugin/types@0.1.0";

  type Origin = { taskId: string; contextId: string; messageId: string; content: Content; extra?: string };
  function currentCaller(): { id: string; scope: string; roles: string[]; agentId?: string; extra?: string };
  function currentOrigin(): Origin | undefined;
  function progress(text: string): void;
  function emit(part: Part): void;
  function ask(question: { parts: Part[]; schema?: string; timeoutMillis?: bigint }): Content;
  function sleep(millis: bigint): void;
}

declare module "sandgate:plugin/runtime@0.1.0" {
  function config(): string;
  function log(level: string, text: string): void;
  function unixMillis(): bigint;
  function randomBytes(count: number): Uint8Array;
}

declare module "sandgate:plugin/kv@0.1.0" {
  function get(key: string): Uint8Array | undefined;
  function set(key: string, value: Uint8Array): void;
  function swap(key: string, expected: Uint8Array | undefined, value: Uint8Array): boolean;
  function remove(key: string): void;
  function keys(prefix: string, after: string | undefined, limit: number): string[];
}

declare module "sandgate:plugin/http@0.1.0" {
  type Message = { headers: [string, string][]; body: Uint8Array };
  function send(
    request: Message & { method: string; url: string; timeoutMillis?: bigint },
  ): Message & { status: number };
}

declare module "sandgate:plugin/conversation@0.1.0" {
  type EarlierCall = { tool: string; arguments?: string; extra?: string };
  type Source = { description: string; call?: EarlierCall; extra?: string };
  function current(): { id: string; untrusted?: Source; private?: Source; extra?: string };
  function words(): string[];
  function calls(): EarlierCall[];
  function findUntrusted(texts: string[]): (EarlierCall | undefined)[];
  function currentReach(): { hasEffect: boolean; outward: boolean; destinations: string[]; extra?: string };
}
