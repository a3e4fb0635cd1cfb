// `TextEncoder` and `TextDecoder`, for UTF-8.

import { decodeUtf8, encodeUtf8 } from "sandgate:engine/native";

const LABELS = ["utf-8", "utf8", "unicode-1-1-utf-8", "unicode11utf8", "unicode20utf8", "x-unicode20utf8"];

/** A lone surrogate becomes U+FFFD. */
export function wellFormed(value: unknown): string {
  return `${value}`.toWellFormed();
}

/** A view of a buffer's or another view's bytes. */
export function bytesOf(source: unknown): Uint8Array | undefined {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  return source instanceof ArrayBuffer ? new Uint8Array(source) : undefined;
}

export class TextEncoder {
  get encoding(): string {
    return "utf-8";
  }

  encode(text: unknown = ""): Uint8Array {
    return encodeUtf8(wellFormed(text));
  }

  encodeInto(text: string, target: Uint8Array): { read: number; written: number } {
    const bytes = this.encode(text);
    let written = Math.min(bytes.length, target.length);
    while (continues(bytes[written])) written--;
    const fitting = bytes.subarray(0, written);
    target.set(fitting);
    return { read: decodeUtf8(fitting, false)?.length ?? 0, written };
  }
}

export class TextDecoder {
  readonly encoding = "utf-8";
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  /** The start of a character that the last chunk ended in. */
  #held: Uint8Array | undefined;
  #started = false;

  constructor(label = "utf-8", options?: { fatal?: boolean; ignoreBOM?: boolean }) {
    if (!LABELS.includes(`${label}`.trim().toLowerCase())) {
      throw new RangeError(`The encoding "${label}" is not supported; a script has only UTF-8`);
    }
    this.fatal = !!options?.fatal;
    this.ignoreBOM = !!options?.ignoreBOM;
  }

  decode(input: ArrayBuffer | ArrayBufferView = new Uint8Array(), options?: { stream?: boolean }): string {
    const chunk = bytesOf(input);
    if (!chunk) throw new TypeError("decode takes an ArrayBuffer or a view of one, such as a Uint8Array");
    const bytes = this.#held ? joined(this.#held, chunk) : chunk;
    const end = options?.stream ? bytes.length - unfinished(bytes) : bytes.length;
    const text = decodeUtf8(bytes.subarray(0, end), this.fatal);
    const dropsMark = !this.#started && !this.ignoreBOM;
    const goesOn = !!options?.stream && text !== undefined;
    this.#held = goesOn && end < bytes.length ? bytes.slice(end) : undefined;
    this.#started = goesOn && (this.#started || end > 0);
    if (text === undefined) throw new TypeError("The data is not valid UTF-8");
    return dropsMark && text.startsWith("\ufeff") ? text.slice(1) : text;
  }
}

function continues(byte: number): boolean {
  return (byte & 0xc0) === 0x80;
}

/** How many bytes at the end begin a character and do not finish it. */
function unfinished(bytes: Uint8Array): number {
  for (let count = 1; count <= Math.min(3, bytes.length); count++) {
    const byte = bytes[bytes.length - count];
    if (continues(byte)) continue;
    const needed = byte < 0xc2 || byte > 0xf4 ? 1 : byte < 0xe0 ? 2 : byte < 0xf0 ? 3 : 4;
    return count < needed ? count : 0;
  }
  return 0;
}

function joined(first: Uint8Array, second: Uint8Array): Uint8Array {
  const both = new Uint8Array(first.length + second.length);
  both.set(first);
  both.set(second, first.length);
  return both;
}
