// `URL` and `URLSearchParams`. The parser is native.

import { changeUrl, decodeUtf8, encodeUtf8, parseUrl } from "sandgate:engine/native";
import { wellFormed } from "./codecs";
import { byName, type Pair, Pairs, type PairsInit, pairsOf } from "./pairs";

type Parts = NonNullable<ReturnType<typeof parseUrl>>;

const SETTABLE = [
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
] as const;

/** Makes `params` show a URL's query, and tell the URL of each change. */
let attach: (params: URLSearchParams, query: string, changed: (query: string) => void) => void;

export class URL {
  #parts: Parts;
  #params: URLSearchParams | undefined;

  static {
    for (const part of SETTABLE) {
      Object.defineProperty(URL.prototype, part, {
        get(this: URL) {
          return this.#parts[part];
        },
        set(this: URL, value: unknown) {
          this.#parts = changeUrl(this.href, part, wellFormed(value));
          if (part === "search") this.#refresh();
        },
        configurable: true,
      });
    }
  }

  static canParse(input: unknown, base?: unknown): boolean {
    return !!parse(input, base);
  }

  static parse(input: unknown, base?: unknown): URL | null {
    return URL.canParse(input, base) ? new URL(input, base) : null;
  }

  constructor(input: unknown, base?: unknown) {
    this.#parts = parse(input, base) ?? refuse(input);
  }

  get href(): string {
    return this.#parts.href;
  }

  set href(value: string) {
    this.#parts = parse(value) ?? refuse(value);
    this.#refresh();
  }

  get origin(): string {
    return this.#parts.origin;
  }

  get searchParams(): URLSearchParams {
    if (!this.#params) {
      this.#params = new URLSearchParams();
      this.#refresh();
    }
    return this.#params;
  }

  toString(): string {
    return this.href;
  }

  toJSON(): string {
    return this.href;
  }

  #refresh(): void {
    if (!this.#params) return;
    attach(this.#params, this.#parts.search, (query) => {
      this.#parts = changeUrl(this.href, "search", query);
    });
  }
}

function parse(input: unknown, base?: unknown): Parts | undefined {
  return parseUrl(wellFormed(input), base === undefined ? undefined : wellFormed(base));
}

function refuse(input: unknown): never {
  throw new TypeError(`Invalid URL: ${input}`);
}

export class URLSearchParams extends Pairs {
  #pairs: Pair[];
  #changed: ((query: string) => void) | undefined;

  static {
    attach = (params, query, changed) => {
      params.#pairs = parseQuery(query);
      params.#changed = changed;
    };
  }

  constructor(init: PairsInit | string = "") {
    super();
    this.#pairs =
      typeof init === "object"
        ? pairsOf(init ?? []).map(([name, value]) => [wellFormed(name), wellFormed(value)])
        : parseQuery(wellFormed(init));
  }

  get size(): number {
    return this.#pairs.length;
  }

  get(name: string): string | null {
    return this.#pairs.find(matching(name))?.[1] ?? null;
  }

  getAll(name: string): string[] {
    return this.#pairs.filter(matching(name)).map(([, value]) => value);
  }

  has(name: string, value?: string): boolean {
    return this.#pairs.some(matching(name, value));
  }

  append(name: string, value: string): void {
    this.#pairs.push([wellFormed(name), wellFormed(value)]);
    this.#become(this.#pairs);
  }

  set(name: string, value: string): void {
    const matches = matching(name);
    const first = this.#pairs.findIndex(matches);
    const others = this.#pairs.filter((pair) => !matches(pair));
    this.#become(others.toSpliced(first < 0 ? others.length : first, 0, [wellFormed(name), wellFormed(value)]));
  }

  delete(name: string, value?: string): void {
    const matches = matching(name, value);
    this.#become(this.#pairs.filter((pair) => !matches(pair)));
  }

  sort(): void {
    this.#become(this.#pairs.sort(byName));
  }

  *entries(): IterableIterator<Pair> {
    // By index, since the list may be replaced meanwhile.
    for (let index = 0; index < this.#pairs.length; index++) yield [...this.#pairs[index]];
  }

  override toString(): string {
    return this.#pairs.map((pair) => pair.map(encode).join("=")).join("&");
  }

  #become(pairs: Pair[]): void {
    this.#pairs = pairs;
    this.#changed?.(this.toString());
  }
}

function matching(name: string, value?: string): (pair: Pair) => boolean {
  return (pair) => pair[0] === wellFormed(name) && (value === undefined || pair[1] === wellFormed(value));
}

function parseQuery(query: string): Pair[] {
  const fields = query.replace(/^\?/, "").split("&").filter(Boolean);
  return fields.map((field) => {
    const [name, ...value] = field.split("=");
    return [decode(name), decode(value.join("="))];
  });
}

function decode(text: string): string {
  return text.replaceAll("+", " ").replace(/(?:%[\da-f]{2})+/gi, (run) => {
    const bytes = Uint8Array.from(run.slice(1).split("%"), (hex) => Number.parseInt(hex, 16));
    return decodeUtf8(bytes, false) ?? "";
  });
}

function encode(text: string): string {
  const escaped = (byte: number) => `%${byte.toString(16).toUpperCase().padStart(2, "0")}`;
  return text.replace(/[^\w*. -]+/g, (run) => Array.from(encodeUtf8(run), escaped).join("")).replaceAll(" ", "+");
}
