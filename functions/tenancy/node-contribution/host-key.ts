import { createHash } from "node:crypto";
import type { NodeContribution } from "../kinds.ts";
import { Refusal } from "../refusal.ts";

export const HOST_KEY = "edge-net.io/ssh-host-key";

const PUBLIC_KEY = /(?:^|\s)(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp(?:256|384|521)) +([A-Za-z0-9+/]+=*)(?:\s|$)/;
const FINGERPRINT = /^SHA256:[A-Za-z0-9+/]{43}$/;

export interface HostKey {
  fingerprint: string;
  /** Unknown if only the fingerprint was given. */
  type?: string;
}

export function fingerprintOf(key: Buffer): string {
  return `SHA256:${createHash("sha256").update(key).digest("base64").replace(/=+$/, "")}`;
}

/** The pinned key: a line of a `.pub` file or of `ssh-keyscan`, or a fingerprint as `ssh-keygen -l` prints it. */
export function pinnedKeyOf({ metadata }: NodeContribution): HostKey | undefined {
  const text = metadata.annotations?.[HOST_KEY]?.trim();
  if (!text) return undefined;
  if (FINGERPRINT.test(text)) return { fingerprint: text };
  const [, type, key] = PUBLIC_KEY.exec(text) ?? [];
  if (type && key) return { type, fingerprint: fingerprintOf(Buffer.from(key, "base64")) };
  throw new Refusal(
    "InvalidHostKey",
    `metadata.annotations.${HOST_KEY}: expected a public key or a SHA256: fingerprint`,
  );
}
