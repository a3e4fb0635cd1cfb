// A policy that keeps email addresses and card numbers from the model, and card numbers from the tools.
// It reads text, data and failures; files pass as they are.

import { Content, type Entry, Failure, type Json, type Part, type ToolCall, type Verdict } from "sandgate";

const EMAIL = /[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+/g;
const DIGITS = /\b\d(?:[ -]?\d){12,18}\b/g;

export function beforeCall(entry: Entry, call: ToolCall): Verdict {
  const hasCard = JSON.stringify(call.arguments).match(DIGITS)?.some(isCardNumber);
  return hasCard ? { deny: `A card number may not be sent to ${entry.tool.name}.` } : undefined;
}

export function afterCall(_entry: Entry, _call: ToolCall, outcome: Content | Failure): Content | Failure {
  if (outcome instanceof Failure) return new Failure(mask(outcome.message), outcome.kind, mask(outcome.extra));
  const maskPart = (part: Part): Part => (typeof part !== "string" && "file" in part ? part : mask(part));
  return new Content(outcome.parts.map(maskPart), mask(outcome.metadata));
}

function mask(value: Json): Json {
  if (typeof value === "string") {
    return value.replace(EMAIL, "[email]").replace(DIGITS, (digits) => (isCardNumber(digits) ? "[card]" : digits));
  }
  if (Array.isArray(value)) return value.map(mask);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [mask(key), mask(each)]));
}

/** Luhn's checksum, which nine in ten other long numbers fail. */
function isCardNumber(text: string): boolean {
  const digits = [...text.replace(/\D/g, "")].reverse().map(Number);
  const weighted = digits.map((digit, place) => (place % 2 ? digit * 2 - (digit > 4 ? 9 : 0) : digit));
  return weighted.reduce((sum, each) => sum + each) % 10 === 0;
}
