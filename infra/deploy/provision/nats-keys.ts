import { X509Certificate } from "node:crypto";
import * as jwt from "@nats-io/jwt";
import { createAuthority, issue } from "../../webhook/x509.ts";
import type { NatsUser } from "../rights/nats-users.ts";
import { credentialsKey } from "./order.ts";

/** A Secret's content. Each function here gives what it should be, and keeps whatever is still good. */
export type Values = Record<string, string>;

const DAY_MS = 24 * 3_600_000;
const AUTHORITY_LASTS_MS = 30 * 365 * DAY_MS;
const CERTIFICATE = { lastsMs: 365 * DAY_MS, renewWithinMs: 120 * DAY_MS };
const USER = { lastsMs: 90 * DAY_MS, renewWithinMs: 60 * DAY_MS };
/** Pods of an earlier version may still have to start. */
const EARLIER_CREDENTIALS = 2;

const seedOf = (pair: jwt.KeyPair): string => Buffer.from(pair.getSeed()).toString();
const pairOf = (seed = ""): jwt.KeyPair => jwt.fromSeed(Buffer.from(seed));

export async function rootValues(stored: Values): Promise<Values> {
  const values = { ...stored };
  if (!values["operator.seed"]) {
    const [operator, system] = [jwt.createOperator(), jwt.createAccount()];
    values["operator.seed"] = seedOf(operator);
    values["operator.jwt"] = await jwt.encodeOperator("watchbill", operator, { system_account: system.getPublicKey() });
    // JetStream needs a system account. Its key is thrown away, so it can never have a user.
    values["system.jwt"] = await jwt.encodeAccount("SYS", system, {}, { signer: operator });
  }
  values.account ??= jwt.createAccount().getPublicKey();
  if (!values["ca.key"]) {
    const { cert, key } = await createAuthority("watchbill NATS", new Date(Date.now() + AUTHORITY_LASTS_MS));
    Object.assign(values, { "ca.crt": cert, "ca.key": key });
  }
  return values;
}

export async function issuerValues(stored: Values, root: Values): Promise<Values> {
  const { account = "", "ca.crt": ca = "" } = root;
  const operator = pairOf(root["operator.seed"]);
  const claims = stored["account.jwt"] ? jwt.decode(stored["account.jwt"]) : undefined;
  if (claims?.sub === account && claims.iss === operator.getPublicKey()) return { ...stored, "ca.crt": ca };
  const signer = jwt.createAccount();
  const unlimited = ["subs", "conn", "data", "payload", "mem_storage", "disk_storage", "streams", "consumer"];
  const settings = {
    signing_keys: [signer.getPublicKey()],
    limits: Object.fromEntries(unlimited.map((limit) => [limit, -1])),
  };
  const token = await jwt.encodeAccount("watchbill", account, settings, { signer: operator });
  return { account, "account.jwt": token, "signer.seed": seedOf(signer), "ca.crt": ca };
}

export async function serverValues(stored: Values, root: Values, issuer: Values, hosts: string[]): Promise<Values> {
  const authority = { cert: root["ca.crt"] ?? "", key: root["ca.key"] ?? "" };
  const { "tls.crt": cert, "tls.key": key } = stored;
  const isGood =
    cert &&
    key &&
    stored["ca.crt"] === authority.cert &&
    Date.parse(new X509Certificate(cert).validTo) - Date.now() > CERTIFICATE.renewWithinMs;
  const leaf = isGood ? { cert, key } : await issue(authority, hosts, new Date(Date.now() + CERTIFICATE.lastsMs));
  const accounts = [root["system.jwt"] ?? "", issuer["account.jwt"] ?? ""];
  const conf = [
    `operator: "${root["operator.jwt"]}"`,
    "resolver: MEMORY",
    "resolver_preload {",
    ...accounts.map((token) => `  ${jwt.decode(token).sub}: "${token}"`),
    "}\n",
  ].join("\n");
  const values = { "tls.crt": leaf.cert, "tls.key": leaf.key, "ca.crt": authority.cert, "accounts.conf": conf };
  const isChange = !!cert && (!isGood || conf !== stored["accounts.conf"]);
  const changed = isChange ? new Date().toISOString() : stored.changed;
  return changed ? { ...values, changed } : values;
}

/** The credentials are under `user.creds`, and under the key that stands for their permissions. */
export async function userValues(stored: Values, issuer: Values, user: NatsUser): Promise<Values> {
  const signer = pairOf(issuer["signer.seed"]);
  const usable = Object.entries(stored)
    .flatMap(([key, creds]) => {
      const token = /^[0-9a-f]+\.creds$/.test(key) && /^[\w-]+\.[\w-]+\.[\w-]+$/m.exec(creds)?.[0];
      const claims = token ? jwt.decode(token) : undefined;
      return claims?.iss === signer.getPublicKey() ? { key, creds, leftMs: (claims.exp ?? 0) * 1000 - Date.now() } : [];
    })
    .filter(({ leftMs }) => leftMs > 0)
    .sort((a, b) => b.leftMs - a.leftMs);
  const wanted = credentialsKey(user);
  const current = usable.find(({ key, leftMs }) => key === wanted && leftMs > USER.renewWithinMs)?.creds;
  const creds = current ?? (await sign(user, signer, issuer.account));
  const earlier = usable.filter(({ key }) => key !== wanted).slice(0, EARLIER_CREDENTIALS);
  return {
    ...Object.fromEntries(earlier.map((each) => [each.key, each.creds])),
    [wanted]: creds,
    "user.creds": creds,
    "ca.crt": issuer["ca.crt"] ?? "",
  };
}

async function sign({ name, publish, subscribe }: NatsUser, signer: jwt.KeyPair, account = ""): Promise<string> {
  const pair = jwt.createUser();
  const permissions = { pub: { allow: publish }, sub: { allow: subscribe } };
  const exp = Math.floor((Date.now() + USER.lastsMs) / 1000);
  const token = await jwt.encodeUser(name, pair, account, permissions, { signer, exp });
  return Buffer.from(jwt.fmtCreds(token, pair)).toString();
}
