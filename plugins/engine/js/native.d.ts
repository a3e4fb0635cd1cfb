// What the engine has beside the WIT's imports; see `src/imports.rs`.

declare module "sandgate:engine/native" {
  type UrlPart = "protocol" | "username" | "password" | "host" | "hostname" | "port" | "pathname" | "search" | "hash";
  type UrlParts = Record<UrlPart | "href" | "origin", string>;

  function encodeUtf8(text: string): Uint8Array<ArrayBuffer>;
  /** `undefined` if it is `fatal` and the bytes are not UTF-8. A byte order mark is kept. */
  function decodeUtf8(bytes: Uint8Array, fatal: boolean): string | undefined;
  function parseUrl(input: string, base: string | undefined): UrlParts | undefined;
  function changeUrl(href: string, part: string, value: string): UrlParts;
}

declare module "sandgate:engine/script" {
  import type { send } from "sandgate:plugin/http@0.1.0";
  import type { Result, Tool } from "sandgate:plugin/types@0.1.0";

  function searchTools(query: string): Tool[];
  function sendAll(requests: Parameters<typeof send>[0][]): Result<ReturnType<typeof send>>[];
}

/** For `builtin:code`; see `js/loop.ts`. */
declare module "sandgate:code" {
  import type { Content, JsonObject, Tool } from "sandgate";

  function searchTools(query: string): Tool[];
  function callTool(name: string, args: JsonObject): Promise<Content>;
  function settled(): Promise<unknown[]>;
  function finishTimers(options?: { alsoIntervals: boolean }): Promise<unknown[]>;
  function dropTimers(): boolean;
  /** `JSON.parse`, with no number rounded. */
  function load(text: string): unknown;
  function format(values: unknown[]): string;
}
