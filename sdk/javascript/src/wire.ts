// Converts between the SDK's values and those of the generated bindings.

import type * as wit from "sandgate:plugin/types@0.1.0";
import { dump, load, loadObject } from "./json";
import type { FailureKind, JsonObject, Part, Reply, Tool, ToolCall } from "./values";
import { Content, Failure } from "./values";

const FAILURE_KINDS: readonly FailureKind[] = [
  "invalid",
  "denied",
  "not-found",
  "unavailable",
  "timeout",
  "over-limit",
  "canceled",
  "input-required",
  "outcome-unknown",
];

/** Calls an import, and throws its error as a `Failure`. */
export function host<T>(call: () => T): T {
  try {
    return call();
  } catch (error) {
    // StarlingMonkey's bindings have their own realm, so `instanceof` knows neither their errors nor their byte arrays.
    const { payload } = error as { payload?: wit.Failure };
    throw payload ? liftFailure(payload) : error;
  }
}

export function millis(duration: number): bigint {
  return BigInt(Math.max(0, Math.round(duration)));
}

function dumpObject(value: JsonObject | undefined): string | undefined {
  return value && Object.keys(value).length ? dump(value) : undefined;
}

export function liftFailure({ kind, message, extra }: wit.Failure): Failure {
  return new Failure(message, kind as FailureKind, loadObject(extra));
}

export function lowerFailure({ kind, message, extra }: Failure): wit.Failure {
  // The bindings trap on a kind that the WIT lacks.
  return { kind: FAILURE_KINDS.includes(kind) ? kind : "failed", message, extra: dumpObject(extra) };
}

function liftPart(part: wit.Part): Part {
  switch (part.tag) {
    case "text":
      return part.val;
    case "data":
      return { data: load(part.val) };
    case "other":
      return { other: load(part.val) };
    case "file": {
      const { source, mediaType, name, extra } = part.val;
      return { file: source.val, mediaType, name, extra: loadObject(extra) };
    }
  }
}

function lowerPart(part: Part): wit.Part {
  if (typeof part === "string") return { tag: "text", val: part };
  if ("data" in part) return { tag: "data", val: dump(part.data) };
  if ("other" in part) return { tag: "other", val: dump(part.other) };
  const { file, mediaType, name, extra } = part;
  if (!(typeof file === "string" || ArrayBuffer.isView(file)) || typeof mediaType !== "string") {
    throw new TypeError("a part is a string, { data }, { file, mediaType } or { other }");
  }
  const source: wit.FileSource = typeof file === "string" ? { tag: "url", val: file } : { tag: "bytes", val: file };
  return { tag: "file", val: { source, mediaType, name, extra: dumpObject(extra) } };
}

export function liftContent({ parts, metadata }: wit.Content): Content {
  return new Content(parts.map(liftPart), loadObject(metadata));
}

export function lowerContent(value: unknown): wit.Content {
  if (value instanceof Content) return { parts: value.parts.map(lowerPart), metadata: dumpObject(value.metadata) };
  return { parts: value === undefined ? [] : [lowerPart(typeof value === "string" ? value : { data: value })] };
}

export function liftOutcome(outcome: wit.Result<wit.Content>): Content | Failure {
  return outcome.tag === "ok" ? liftContent(outcome.val) : liftFailure(outcome.val);
}

export function lowerOutcome(outcome: unknown): wit.Result<wit.Content> {
  return outcome instanceof Failure
    ? { tag: "err", val: lowerFailure(outcome) }
    : { tag: "ok", val: lowerContent(outcome) };
}

export function liftTool(tool: wit.Tool): Tool {
  return { ...tool, inputSchema: load(tool.inputSchema), extra: loadObject(tool.extra) };
}

export function lowerTool({ name, description = "", inputSchema = { type: "object" }, extra }: Tool): wit.Tool {
  return { name, description, inputSchema: dump(inputSchema), extra: dumpObject(extra) };
}

export function liftCall(call: wit.ToolCall): ToolCall {
  return { ...call, arguments: loadObject(call.arguments), extra: loadObject(call.extra) };
}

export function lowerCall(call: ToolCall): wit.ToolCall {
  return { ...call, arguments: dump(call.arguments ?? {}), extra: dumpObject(call.extra) };
}

export function liftReply(reply: wit.Reply): Reply {
  const state = reply.state as Reply["state"];
  return { ...reply, state, content: liftContent(reply.content), extra: loadObject(reply.extra) };
}
