import { hash } from "node:crypto";

/** `<epoch of EVENTS>:<sequence in EVENTS>`: how far the log had got with this record. */
export const SOURCE_HEADER = "Watchbill-Source";
/** Covers this record and all before it. */
export const CHAIN_HEADER = "Watchbill-Chain";

/** The body enters by its own hash, so a record can be erased and the chain still checked from that hash alone. */
export function nextLink(previous: string, subject: string, source: string, body: string | Uint8Array): string {
  return hash("sha256", `${previous}\n${subject}\n${source}\n${hash("sha256", body)}`);
}
