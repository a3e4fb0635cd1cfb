// The values that every interface shares.

/**
 * No number from the host is rounded. An integer that a `number` cannot hold is a `bigint`, and such a decimal is an
 * object that computes as the nearest `number`. Both are written back with all their digits.
 */
// biome-ignore lint/suspicious/noExplicitAny: what `JSON.parse` gives, so that plugins need no casts
export type Json = any;

export type JsonObject = Record<string, Json>;

/** A number whose schema says `integer`. */
export type Integer = number & { readonly __integer?: never };

export type FailureKind =
  | "invalid"
  | "denied"
  | "not-found"
  | "unavailable"
  | "timeout"
  | "over-limit"
  | "canceled"
  | "input-required"
  | "outcome-unknown"
  | "failed";

/** What the host throws, and what a plugin throws to fail with a sentence of its own. */
export class Failure extends Error {
  override name = "Failure";
  readonly kind: FailureKind;
  readonly extra: JsonObject;

  constructor(message: string, kind: FailureKind = "failed", extra: JsonObject = {}) {
    super(message);
    this.kind = kind;
    this.extra = extra;
  }
}

/** A file's bytes, or its URL. */
export interface FilePart {
  file: Uint8Array | string;
  mediaType: string;
  name?: string;
  extra?: JsonObject;
}

/** Text, a JSON value, a file, or an MCP content block that none of those can hold. */
export type Part = string | { data: Json } | FilePart | { other: Json };

/**
 * A message or a result.
 *
 * Wherever the SDK takes content it also takes a string as one text part, `undefined` for no parts, or any other value
 * as one data part.
 */
export class Content {
  parts: Part[];
  metadata: JsonObject;

  constructor(parts: Part[] = [], metadata: JsonObject = {}) {
    this.parts = parts;
    this.metadata = metadata;
  }

  /** The text parts, one a line. */
  get text(): string {
    return this.parts.filter((part) => typeof part === "string").join("\n");
  }

  /** The value of the first data part. */
  get data(): Json {
    return this.parts.find((part) => typeof part !== "string" && "data" in part)?.data;
  }
}

/** Something that can be called by name. */
export interface Tool {
  name: string;
  description: string;
  inputSchema: JsonObject;
  /** Further MCP fields: `title`, `outputSchema`, `annotations`. */
  extra?: JsonObject;
}

export interface ToolCall {
  name: string;
  arguments: JsonObject;
  /** `mcp`, `a2a` or `rest`, for an upstream that speaks several. */
  protocol?: string;
  extra?: JsonObject;
}

/** What an A2A agent answered. */
export interface Reply {
  state: "working" | "input-required" | "auth-required" | "completed" | "canceled" | "failed" | "rejected";
  /** The answer, or the question when input is required. */
  content: Content;
  taskId?: string;
  contextId?: string;
  extra: JsonObject;
}
