import { createPrivateKey, createPublicKey } from "node:crypto";
import { createUser, Prefix } from "nkeys.js";
import { Codec } from "nkeys.js/lib/codec.js";
import { TerminalError } from "watchbill";

/** What precedes a bare Ed25519 seed in PKCS #8. */
const PKCS8_HEADER = Buffer.from("302e020100300506032b657004220420", "hex");

export function newUserSeed(): string {
  return Buffer.from(createUser().getSeed()).toString();
}

/** The library's own curve arithmetic is JavaScript, and would block the process for milliseconds on every run. */
export function publicKeyOf(seed: string): string {
  const key = createPrivateKey({ key: Buffer.concat([PKCS8_HEADER, rawSeed(seed)]), format: "der", type: "pkcs8" });
  const { x = "" } = createPublicKey(key).export({ format: "jwk" });
  return Buffer.from(Codec.encode(Prefix.User, Buffer.from(x, "base64url"))).toString();
}

function rawSeed(seed: string): Uint8Array {
  try {
    if (seed.startsWith("SU")) return Codec.decodeSeed(Buffer.from(seed.trim())).buf;
  } catch {
    // Reported below, in words that do not quote it.
  }
  throw new TerminalError('the stored "seed" is not an NKey user seed; remove the key to have a new one made');
}
