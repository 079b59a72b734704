import { X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { createSecureContext } from "node:tls";
import type { CertificateSource } from "./certificates.ts";
import type { KeyPair } from "./x509.ts";

/** Replicas get new files at different times: the kubelet alone may take two minutes. */
const OTHERS_LAST_MS = 600_000;
/** How long the API server may take to notice a new authority. */
const NOTICE_MS = 900;

/** Certificates from a folder with `tls.crt`, `tls.key` and `ca.crt`, as cert-manager keeps them in a Secret. */
export function suppliedCertificates(folder: string): CertificateSource {
  /** Since when each registered authority has not been ours. */
  let othersSince = new Map<string, number>();
  let trusted: { ca: string; since: number } | undefined;
  let serving: KeyPair | undefined;

  return async (registered) => {
    const [cert = "", key = "", ca = ""] = await Promise.all(
      ["tls.crt", "tls.key", "ca.crt"].map((name) => readFile(join(folder, name), "utf8")),
    );
    // Both throw while the files are half replaced.
    createSecureContext({ cert, key });
    const own = split(ca);
    if (!isSignedBy(split(cert), own)) throw new Error(`in ${folder}, tls.crt is not signed by ca.crt`);

    const now = performance.now();
    if (!registered.every((bundle) => own.every((authority) => bundle.includes(authority)))) trusted = undefined;
    else if (trusted?.ca !== ca) trusted = { ca, since: now };
    if (!serving || (trusted && now - trusted.since > NOTICE_MS)) serving = { cert, key };

    // What is registered stays for a while, in the same order for all, so that replicas do not undo each other.
    const others = registered.flatMap(split).filter((authority) => !own.includes(authority));
    othersSince = new Map(others.map((authority) => [authority, othersSince.get(authority) ?? now]));
    const kept = [...othersSince].flatMap(([authority, since]) => (now - since < OTHERS_LAST_MS ? authority : []));
    return { ...serving, bundle: [...own, ...kept].sort().join("") };
  };
}

function split(pem: string): string[] {
  return pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g)?.map((block) => `${block}\n`) ?? [];
}

function isSignedBy(chain: string[], authorities: string[]): boolean {
  const keys = authorities.map((authority) => new X509Certificate(authority).publicKey);
  return chain.some((link) => keys.some((key) => new X509Certificate(link).verify(key)));
}
