// `AbortController` and `AbortSignal`.

import { setDeadline } from "../loop";

type Listener = (event: { type: string; target: AbortSignal }) => void;

/** Not for scripts. */
export let internals: {
  abort(signal: AbortSignal, reason: unknown): void;
  /** The shortest time that `AbortSignal.timeout` gave to this signal or to one that it follows. */
  timeoutOf(signal: AbortSignal): number | undefined;
};

export function timedOut(): DOMException {
  return new DOMException("The operation was aborted due to timeout", "TimeoutError");
}

export class AbortSignal {
  onabort: Listener | null = null;
  #reason: unknown;
  #timeout: number | undefined;
  #listeners = new Set<Listener>();

  static {
    internals = { abort: (signal, reason) => signal.#abort(reason), timeoutOf: (signal) => signal.#timeout };
  }

  static abort(reason?: unknown): AbortSignal {
    const signal = new AbortSignal();
    signal.#abort(reason);
    return signal;
  }

  static timeout(millis: number): AbortSignal {
    if (!(Number.isFinite(millis) && millis >= 0)) throw new TypeError("A timeout is a number of milliseconds");
    const signal = new AbortSignal();
    signal.#timeout = millis;
    setDeadline(() => signal.#abort(timedOut()), millis);
    return signal;
  }

  static any(signals: Iterable<AbortSignal>): AbortSignal {
    const signal = new AbortSignal();
    for (const source of signals) {
      if (source.aborted) signal.#abort(source.reason);
      source.addEventListener("abort", () => signal.#abort(source.reason));
      if (source.#timeout !== undefined) signal.#timeout = Math.min(source.#timeout, signal.#timeout ?? Infinity);
    }
    return signal;
  }

  get aborted(): boolean {
    return this.#reason !== undefined;
  }

  get reason(): unknown {
    return this.#reason;
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.#reason;
  }

  addEventListener(type: string, listener: Listener): void {
    if (type === "abort") this.#listeners.add(listener);
  }

  removeEventListener(type: string, listener: Listener): void {
    if (type === "abort") this.#listeners.delete(listener);
  }

  #abort(reason: unknown = new DOMException("This operation was aborted", "AbortError")): void {
    if (this.aborted) return;
    this.#reason = reason;
    for (const listener of [this.onabort, ...this.#listeners]) {
      try {
        listener?.call(this, { type: "abort", target: this });
      } catch (error) {
        console.error(error);
      }
    }
  }
}

export class AbortController {
  readonly signal = new AbortSignal();

  abort(reason?: unknown): void {
    internals.abort(this.signal, reason);
  }
}
