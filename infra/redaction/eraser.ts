import { isMapping } from "../../shared/index.ts";
import type { JsonObject } from "../host/json.ts";
import { differences } from "../history/differences.ts";
import { HistoryError } from "../history/errors.ts";
import { REDACTED } from "../secrets/redact.ts";

/** A shorter value would be found all over the log by chance. */
const SHORTEST_VALUE = 6;
const BASE64 = /[\w+/=-]/;
/** The fields of a record's `data` that hold what users wrote. The others say what the record is about. */
const CONTENT = new Set(["object", "previous", "body", "error", "message", "warnings", "patched", "selector", "value"]);
/** Outside those, fields that no person chose, in which the value can only be by chance. */
const GENERATED =
  /^(id|uid|run|redaction|erased|from|to|transition|replica|time|\w+At|\w+Ms|due|\w*[vV]ersion|state[sS]equence)$/;
const IDENTITY = ["name", "namespace", "uid", "resourceVersion"];
/** The annotation in which `ctx.apply` keeps a hash of what it applied, against which a guess could be tested. */
const APPLIED_HASH = /^[^/]+\.watchbill\.dev\//;
/** What URL encoders leave as it is, beside letters, digits and `-._`: RFC 3986, JavaScript, forms, PHP, Python and Go. */
const UNESCAPED = ["~", "~!'()*", "~!'()*#$&+,/:;=?@", "*", "", "~/", "~$&+,;=", "~$&+:=@"];

/** Finds one value in records, and takes it out. Nothing that it gives or throws holds the value. */
export class Eraser {
  readonly #plain: string[];
  readonly #encoded: string[];
  /** As they appear within a record's JSON. */
  readonly #needles: string[];

  constructor(value: string) {
    if (value.trim().length < SHORTEST_VALUE) {
      throw new HistoryError("bad-input", `the value must have at least ${SHORTEST_VALUE} characters`);
    }
    if (REDACTED.includes(value)) throw new HistoryError("bad-input", "the value is part of the mark that replaces it");
    const quoted = (text: string): string => JSON.stringify(text).slice(1, -1);
    // kubectl's copy of a manifest is JSON within a string, as Go writes it.
    const asGo = quoted(value).replace(
      /[<>&\u2028\u2029]/g,
      (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
    const forms = [value, quoted(value), asGo, quoted(quoted(value)), quoted(asGo), ...urlForms(value)];
    // An editor may have changed the line ends of the file that the value came from.
    const unix = value.replaceAll("\r\n", "\n");
    this.#plain = [...new Set([...forms, unix, quoted(unix)])].sort((a, b) => b.length - a.length);
    // Within longer base64, the digits that are the value's alone depend on where it starts.
    this.#encoded = [0, 1, 2].map((offset) => {
      const bytes = Buffer.concat([Buffer.alloc(offset), Buffer.from(value)]);
      return bytes.toString("base64").slice(Math.ceil((offset * 4) / 3), Math.floor((bytes.length * 4) / 3));
    });
    this.#needles = [...this.#plain.map(quoted), ...this.#encoded];
  }

  /** Whether JSON text holds the value anywhere. */
  isIn(json: string): boolean {
    return this.#needles.some((needle) => json.includes(needle));
  }

  /** Whether a stored message holds it, other than by chance in an id or a number of ours. */
  isInRecord(json: string): boolean {
    if (!this.isIn(json)) return false;
    const unnumbered = (content: unknown): unknown =>
      isMapping(content) && isMapping(content.metadata)
        ? { ...content, metadata: { ...content.metadata, uid: undefined, resourceVersion: undefined } }
        : content;
    return this.isIn(JSON.stringify(mapContent(JSON.parse(json), unnumbered, GENERATED)));
  }

  /** The fields of an object that hold it. */
  placesIn(object: unknown): string[] {
    const changed = differences(object, this.#without(object)).filter((change) => "to" in change);
    return changed.filter(({ path }) => !path.includes(".watchbill.dev/")).map(({ path }) => this.text(path));
  }

  /** A copy of an event without the value. Throws if it is part of what identifies the record. */
  scrub<Event>(event: Event): Event {
    const scrubbed = mapContent(event, (content) => this.#content(content)) as Event;
    if (!this.isInRecord(JSON.stringify(scrubbed))) return scrubbed;
    const why =
      "the value is part of a name, or of a record's own structure, which cannot be erased; give a longer one";
    throw new HistoryError("bad-input", why);
  }

  text(original: string): string {
    let text = this.#plain.reduce((rest, form) => rest.replaceAll(form, REDACTED), original);
    for (const digits of this.#encoded) {
      // The digits on either side hold some of its bits, and what is left would not decode anyway.
      for (let at = text.indexOf(digits); at >= 0;) {
        let [from, to] = [at, at + digits.length];
        while (BASE64.test(text.charAt(from - 1))) from--;
        while (BASE64.test(text.charAt(to))) to++;
        text = text.slice(0, from) + REDACTED + text.slice(to);
        at = text.indexOf(digits, from + REDACTED.length);
      }
    }
    return text;
  }

  #content(value: unknown): unknown {
    if (!this.isInRecord(JSON.stringify({ value }))) return value;
    const scrubbed = this.#without(value);
    if (!isMapping(value) || !isMapping(value.metadata) || !isMapping(scrubbed)) return scrubbed;
    const metadata = (scrubbed.metadata ??= {}) as JsonObject;
    for (const name of IDENTITY) metadata[name] = value.metadata[name];
    const annotations = isMapping(metadata.annotations) ? metadata.annotations : {};
    for (const name in annotations) if (APPLIED_HASH.test(name)) annotations[name] = REDACTED;
    return scrubbed;
  }

  #without(value: unknown): unknown {
    if (typeof value === "string") return this.text(value);
    if (typeof value === "number") return this.isIn(String(value)) ? REDACTED : value;
    if (Array.isArray(value)) return value.map((item) => this.#without(item));
    if (!isMapping(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [this.text(name), this.#without(item)]));
  }
}

function urlForms(value: string): string[] {
  return UNESCAPED.flatMap((kept) => {
    const escape = (one: string): string => Buffer.from(one).toString("hex").replace(/../g, "%$&");
    const lower = value.replace(/[^\w.-]/gu, (one) => (kept.includes(one) ? one : escape(one)));
    const upper = lower.replace(/%../g, (code) => code.toUpperCase());
    return [lower, upper].flatMap((form) => [form, form.replaceAll("%20", "+")]);
  });
}

function mapContent(node: unknown, change: (content: unknown) => unknown, dropped?: RegExp): unknown {
  if (Array.isArray(node)) return node.map((item) => mapContent(item, change, dropped));
  if (!isMapping(node)) return node;
  const fields = Object.entries(node).filter(([name]) => !dropped?.test(name));
  return Object.fromEntries(
    fields.map(([name, item]) => [name, CONTENT.has(name) ? change(item) : mapContent(item, change, dropped)]),
  );
}
