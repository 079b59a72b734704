import { createHmac, createSecretKey, timingSafeEqual, type KeyObject } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { IncomingHttpHeaders } from "node:http";

const TOLERANCE_SECONDS = 300;
const SHORTEST_KEY_BYTES = 24;

/** A key that a function shares with its caller. It signs messages as the Standard Webhooks specification says. */
export class CallKey {
  readonly #key: KeyObject;

  /** `origin` says where the text came from, for the error. */
  constructor(text: string, origin: string) {
    const bytes = Buffer.from(/^whsec_([A-Za-z0-9+/]+=*)$/.exec(text.trim())?.[1] ?? "", "base64");
    if (bytes.length < SHORTEST_KEY_BYTES) {
      throw new Error(`${origin} holds no key; make one with: echo "whsec_$(openssl rand -base64 32)"`);
    }
    this.#key = createSecretKey(bytes);
  }

  static async read(file: string): Promise<CallKey> {
    return new CallKey(await readFile(file, "utf8"), file);
  }

  sign(id: string, body: Buffer): Record<string, string> {
    const timestamp = String(Math.floor(Date.now() / 1000));
    return {
      "webhook-id": id,
      "webhook-timestamp": timestamp,
      "webhook-signature": this.#signature(id, timestamp, body),
    };
  }

  /** Whether a holder of this key has signed this body under this id in the last five minutes. */
  verifies(id: string, headers: IncomingHttpHeaders, body: Buffer): boolean {
    const timestamp = String(headers["webhook-timestamp"]);
    if (!(Math.abs(Date.now() / 1000 - Number(timestamp)) <= TOLERANCE_SECONDS)) return false;
    const expected = Buffer.from(this.#signature(id, timestamp, body));
    return String(headers["webhook-signature"])
      .split(" ")
      .map((signature) => Buffer.from(signature))
      .some((given) => given.length === expected.length && timingSafeEqual(given, expected));
  }

  #signature(id: string, timestamp: string, body: Buffer): string {
    return `v1,${createHmac("sha256", this.#key).update(`${id}.${timestamp}.`).update(body).digest("base64")}`;
  }
}

/** A reply is signed under another id than its call, so that neither can pass for the other. */
export function replyId(callId: string): string {
  return `reply-${callId}`;
}
