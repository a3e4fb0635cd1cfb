// What `Headers` and `URLSearchParams` share: both are lists of names and values.

export type Pair = [string, string];
export type PairsInit = Iterable<Iterable<unknown>> | Record<string, unknown>;

export function pairsOf(init: PairsInit): Pair[] {
  if (typeof init !== "object" || init === null) throw new TypeError("Expected an object, or a list of pairs");
  return Array.from(Symbol.iterator in init ? init : Object.entries(init), (each) => {
    const pair = typeof each === "string" ? [] : [...each];
    if (pair.length !== 2) throw new TypeError("Each pair must be a name and a value");
    return [`${pair[0]}`, `${pair[1]}`];
  });
}

export function byName([one]: Pair, [other]: Pair): number {
  return one < other ? -1 : Number(one > other);
}

export abstract class Pairs {
  abstract entries(): IterableIterator<Pair>;

  *keys(): IterableIterator<string> {
    for (const [name] of this.entries()) yield name;
  }

  *values(): IterableIterator<string> {
    for (const [, value] of this.entries()) yield value;
  }

  forEach(visit: (value: string, name: string, all: this) => void, self?: unknown): void {
    for (const [name, value] of this.entries()) visit.call(self, value, name, this);
  }

  [Symbol.iterator](): IterableIterator<Pair> {
    return this.entries();
  }
}
