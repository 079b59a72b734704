import { defineKind, ifServed, TerminalError, type Context, type Owned } from "watchbill";

const apiVersion = "cert-manager.io/v1";

export const Certificate = defineKind<{ spec: Record<string, unknown> }>({ apiVersion, kind: "Certificate" });
export const Issuer = defineKind<{ spec: object }>({ apiVersion, kind: "Issuer" });
export const ClusterIssuer = defineKind<{ spec: object }>({ apiVersion, kind: "ClusterIssuer" });

/** Entries for `owns`. They are optional so that the function runs, and can say that cert-manager is missing. */
export const ownedCertificates: Owned[] = [Certificate, Issuer].map((kind) => ({ kind, optional: true, prune: true }));

/** A certificate, and those that it signs. */
export interface CertificatePlan {
  name: string;
  /** The default is the name. */
  secretName?: string;
  commonName?: string;
  dnsNames?: string[];
  usages?: string[];
  subject?: { organizationalUnits?: string[] };
  /** Makes it a CA, with an Issuer of this name. */
  issuer?: string;
  signs?: CertificatePlan[];
}

export interface ChainOptions {
  signedBy: { kind: "Issuer" | "ClusterIssuer"; name: string };
  privateKey: { algorithm: "Ed25519" | "ECDSA" | "RSA"; encoding?: "PKCS1" | "PKCS8"; size?: number };
  labels?: Record<string, string>;
}

/** Applies a tree of Certificates, and an Issuer for each CA among them. */
export async function applyChain(ctx: Context, plan: CertificatePlan, options: ChainOptions): Promise<void> {
  const { name, secretName = name, issuer, signs = [], ...identity } = plan;
  const { signedBy, privateKey, labels } = options;
  const issuerRef = { group: "cert-manager.io", ...signedBy };
  const spec = { ...identity, secretName, isCA: issuer ? true : undefined, privateKey, issuerRef };
  await withCertManager(ctx.apply(Certificate, { metadata: { name, labels }, spec }));
  if (!issuer) return;
  await withCertManager(ctx.apply(Issuer, { metadata: { name: issuer, labels }, spec: { ca: { secretName } } }));
  const below: ChainOptions = { ...options, signedBy: { kind: "Issuer", name: issuer } };
  await Promise.all(signs.map((signed) => applyChain(ctx, signed, below)));
}

/** Awaits an apply of one of cert-manager's kinds. The key runs again when a missing kind arrives. */
export async function withCertManager<Value>(apply: Promise<Value>): Promise<Value> {
  const applied = await ifServed(apply);
  if (applied) return applied;
  throw new TerminalError(`the cluster does not serve ${apiVersion}: install cert-manager`);
}
