import { REDACTED } from "./redact.ts";

const SHORTEST_SECRET = 4;
/** Parsers quote fragments of their input, so any stretch this long that also occurs in a secret is masked. */
const FRAGMENT = 8;
const LONGEST_TEXT = 8192;

/** Remembers the secret values that one run has handled, and keeps them out of text that leaves it. */
export class Mask {
  readonly #secrets = new Set<string>();
  #touched = false;

  /** Whether the run has handled any secret, even one too short to recognise. */
  get touched(): boolean {
    return this.#touched;
  }

  learn(value: unknown): void {
    if (typeof value === "object" && value !== null) return Object.values(value).forEach((item) => this.learn(item));
    if ((typeof value !== "string" && typeof value !== "number") || value === REDACTED) return;
    this.#touched = true;
    const text = String(value);
    const decoded = /^[A-Za-z0-9+/]+=*$/.test(text) ? Buffer.from(text, "base64").toString() : "";
    for (const form of [text, decoded, Buffer.from(text).toString("base64"), JSON.stringify(text).slice(1, -1)]) {
      if (form.trim().length >= SHORTEST_SECRET) this.#secrets.add(form.trim());
    }
  }

  text(original: string): string {
    if (this.#secrets.size === 0) return original;
    const text = original.slice(0, LONGEST_TEXT);
    const hidden = new Uint8Array(text.length);
    for (const secret of this.#secrets) {
      const width = Math.min(FRAGMENT, secret.length);
      for (let at = 0; at + width <= text.length; at++) {
        if (secret.includes(text.slice(at, at + width))) hidden.fill(1, at, at + width);
      }
    }
    let masked = "";
    for (let at = 0; at < text.length; at++) masked += !hidden[at] ? text[at] : hidden[at - 1] ? "" : "***";
    return masked;
  }

  /** A copy of log fields with every text masked. */
  fields(fields: object): object {
    if (this.#secrets.size === 0) return fields;
    const seen = new WeakSet<object>();
    const mask = (value: unknown): unknown => {
      if (typeof value === "string") return this.text(value);
      if (typeof value === "number" || typeof value === "bigint")
        return this.#secrets.has(String(value)) ? "***" : value;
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
