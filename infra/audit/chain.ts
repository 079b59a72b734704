import { hash } from "node:crypto";
import { TRAIL_HEADER } from "./trail.ts";

/** `<epoch of EVENTS>:<sequence in EVENTS>`: how far the log had got with this record. */
export const SOURCE_HEADER = "Watchbill-Source";
/** Random, and erased with the record, so that what the chain keeps of it cannot confirm a guess at its body. */
export const SALT_HEADER = "Watchbill-Salt";
/** Covers this record and all before it. */
export const CHAIN_HEADER = "Watchbill-Chain";

export function bodyDigest(salt: string, body: string | Uint8Array): string {
  return hash("sha256", typeof body === "string" ? salt + body : Buffer.concat([Buffer.from(salt), body]));
}

/** The body enters by its digest, so a record can be erased and the chain still checked from that alone. */
export function nextLink(
  previous: string,
  subject: string,
  { source, trail, digest }: { source: string; trail: string; digest: string },
): string {
  return hash("sha256", `${previous}\n${subject}\n${source}\n${trail}\n${digest}`);
}

/** What a stored record gives the chain, and the link that it claims. */
export function chainPartsOf(
  record: { header(name: string): string | undefined },
  body: string | Uint8Array,
): Record<"source" | "trail" | "digest" | "link", string> {
  const header = (name: string): string => record.header(name) ?? "";
  const digest = bodyDigest(header(SALT_HEADER), body);
  return { source: header(SOURCE_HEADER), trail: header(TRAIL_HEADER), digest, link: header(CHAIN_HEADER) };
}
