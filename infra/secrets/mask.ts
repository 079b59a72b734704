import { REDACTED } from "./redact.ts";

const SHORTEST_SECRET = 4;
/** Parsers quote fragments of their input, so any stretch this long that also occurs in a secret is masked. */
const FRAGMENT = 8;
const LONGEST_TEXT = 8192;
const MOST_SECRET_BYTES = 1024 * 1024;

/** Remembers the secret values that one run has handled, and keeps them out of text that leaves it. */
export class Mask {
  readonly #values = new Set<string>();
  #size = 0;
  #forms: string[] | undefined;

  /** Whether the run has handled any secret, even one too short to recognise. */
  get touched(): boolean {
    return this.#values.size > 0;
  }

  learn(value: unknown): void {
    if (typeof value === "object" && value !== null) return Object.values(value).forEach((item) => this.learn(item));
    if ((typeof value !== "string" && typeof value !== "number") || value === REDACTED) return;
    const text = String(value);
    if (this.#values.has(text) || this.#size > MOST_SECRET_BYTES) return;
    this.#values.add(text);
    this.#size += text.length;
    this.#forms = undefined;
  }

  text(original: string): string {
    if (!this.touched) return original;
    // Searching more than this could block the process for longer than its lease.
    if (this.#size > MOST_SECRET_BYTES) return "*** (withheld: the run has handled too much secret data to check)";
    const text = original.slice(0, LONGEST_TEXT);
    const hidden = new Uint8Array(text.length);
    const places = new Map<string, number[]>();
    // Most of a secret's fragments are ruled out by their first and last character, without making a string.
    const ends = new Uint8Array(1 << 16);
    const endsAt = (of: string, at: number): number =>
      ((of.charCodeAt(at) << 8) ^ of.charCodeAt(at + FRAGMENT - 1)) & 0xffff;
    for (let at = 0; at + FRAGMENT <= text.length; at++) {
      const fragment = text.slice(at, at + FRAGMENT);
      if (!places.get(fragment)?.push(at)) places.set(fragment, [at]);
      ends[endsAt(text, at)] = 1;
    }
    for (const secret of (this.#forms ??= [...this.#values].flatMap(formsOf))) {
      for (let at = -1; secret.length < FRAGMENT && (at = text.indexOf(secret, at + 1)) >= 0;)
        hidden.fill(1, at, at + secret.length);
      for (let from = 0; from + FRAGMENT <= secret.length; from++) {
        if (!ends[endsAt(secret, from)]) continue;
        for (const at of places.get(secret.slice(from, from + FRAGMENT))?.splice(0) ?? [])
          hidden.fill(1, at, at + FRAGMENT);
      }
    }
    let masked = "";
    for (let at = 0; at < text.length; at++) masked += !hidden[at] ? text[at] : hidden[at - 1] ? "" : "***";
    return masked;
  }

  /** A copy of log fields with every text masked. */
  fields(fields: object): object {
    if (!this.touched) return fields;
    const seen = new WeakSet<object>();
    const mask = (value: unknown): unknown => {
      if (typeof value === "string") return this.text(value);
      if (typeof value === "number" || typeof value === "bigint")
        return this.#values.has(String(value)) ? "***" : value;
      if (typeof value !== "object" || value === null || value instanceof Date) return value;
      if (ArrayBuffer.isView(value) || seen.has(value)) return "***";
      if (value instanceof Error) return this.text(value.stack ?? value.message);
      seen.add(value);
      if (Array.isArray(value)) return value.map(mask);
      return Object.fromEntries(Object.entries(value).map(([name, item]) => [this.text(name), mask(item)]));
    };
    return mask(fields) as object;
  }
}

/** A value as it is, out of and in base64, and as JSON escapes it. */
function formsOf(value: string): string[] {
  const decoded = /^[A-Za-z0-9+/]+=*$/.test(value) ? Buffer.from(value, "base64").toString() : "";
  const forms = [value, decoded, Buffer.from(value).toString("base64"), JSON.stringify(value).slice(1, -1)];
  return [...new Set(forms.map((form) => form.trim()))].filter((form) => form.length >= SHORTEST_SECRET);
}
