// `Headers`.

import { byName, type Pair, Pairs, type PairsInit, pairsOf } from "./pairs";

export class Headers extends Pairs {
  #values = new Map<string, string[]>();

  constructor(init: PairsInit = []) {
    super();
    for (const [name, value] of pairsOf(init)) this.append(name, value);
  }

  get(name: string): string | null {
    const key = checkedName(name);
    return this.#values.get(key)?.join(key === "cookie" ? "; " : ", ") ?? null;
  }

  getSetCookie(): string[] {
    return [...(this.#values.get("set-cookie") ?? [])];
  }

  has(name: string): boolean {
    return this.#values.has(checkedName(name));
  }

  append(name: string, value: string): void {
    const key = checkedName(name);
    this.#values.set(key, [...(this.#values.get(key) ?? []), checkedValue(name, value)]);
  }

  set(name: string, value: string): void {
    this.#values.set(checkedName(name), [checkedValue(name, value)]);
  }

  delete(name: string): void {
    this.#values.delete(checkedName(name));
  }

  entries(): IterableIterator<Pair> {
    const pairs = [...this.#values].flatMap(([name, values]) =>
      (name === "set-cookie" ? values : [this.get(name) ?? ""]).map((value): Pair => [name, value]),
    );
    return pairs.sort(byName).values();
  }
}

function checkedName(name: string): string {
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) throw new TypeError(`"${name}" is not a valid header name`);
  return `${name}`.toLowerCase();
}

function checkedValue(name: string, value: string): string {
  const trimmed = `${value}`.replace(/^[\t\n\r ]+|[\t\n\r ]+$/g, "");
  if (/[\0\n\r]/.test(trimmed)) throw new TypeError(`The value of the header "${name}" has a line break or a NUL`);
  return trimmed;
}
