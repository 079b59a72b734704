import { X509Certificate } from "node:crypto";
import { decode } from "@nats-io/jwt";
import { afterEach, expect, test, vi } from "vitest";
import { PLATFORM_USERS } from "../rights/nats-users.ts";
import { issuerValues, rootValues, serverValues, userValues, type Values } from "./nats-keys.ts";
import { credentialsKey } from "./order.ts";

// Making keys takes seconds on a busy machine.
vi.setConfig({ testTimeout: 30_000 });

type Secrets = Record<"root" | "issuer" | "server" | "user", Values>;

async function provisioned(stored: Partial<Secrets> = {}, natsUser = PLATFORM_USERS.reader): Promise<Secrets> {
  const root = await rootValues(stored.root ?? {});
  const issuer = await issuerValues(stored.issuer ?? {}, root);
  const server = await serverValues(stored.server ?? {}, root, issuer, ["nats.example"]);
  return { root, issuer, server, user: await userValues(stored.user ?? {}, issuer, natsUser) };
}

const claimsOf = ({ user }: Secrets) => decode(user["user.creds"]!.split("\n")[1]!);
const passDays = (days: number) => vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + days * 86_400_000 });
afterEach(() => void vi.useRealTimers());

test("keys stay as they are until they are due, and are renewed well before they expire", async () => {
  const first = await provisioned();
  passDays(29);
  expect(await provisioned(first)).toEqual(first);
  passDays(2);
  const second = await provisioned(first);
  expect(second).toEqual({ ...first, user: second.user });
  expect(claimsOf(second).exp! - claimsOf(first).exp!).toBeGreaterThan(30 * 86_400);

  passDays(220);
  const { root, server } = await provisioned(second);
  const certificate = new X509Certificate(server["tls.crt"]!);
  expect(root).toEqual(first.root);
  expect(Date.parse(certificate.validTo) - Date.now()).toBeGreaterThan(360 * 86_400_000);
  expect(certificate.verify(new X509Certificate(first.user["ca.crt"]!).publicKey)).toBe(true);
  expect([first.server.changed, server.changed]).toEqual([undefined, expect.any(String)]);
});

test("a new issuer revokes every user, and keeps the account that the streams belong to", async () => {
  const first = await provisioned();
  const second = await provisioned({ ...first, issuer: undefined });
  expect(second.issuer.account).toBe(first.issuer.account);
  expect(decode<any>(second.issuer["account.jwt"]!).nats.signing_keys).toEqual([claimsOf(second).iss]);
  expect(claimsOf(second).iss).not.toBe(claimsOf(first).iss);
  expect(second.server.changed).toBeDefined();
});

test("pods of the last version keep their credentials when permissions change", async () => {
  const first = await provisioned();
  const wider = { ...PLATFORM_USERS.reader, publish: ["more"] };
  const second = await provisioned(first, wider);
  expect(second.user[credentialsKey(PLATFORM_USERS.reader)]).toBe(first.user["user.creds"]);
  expect(second.user[credentialsKey(wider)]).toBe(second.user["user.creds"]);
  expect(claimsOf(second)).toHaveProperty("nats.pub.allow", ["more"]);
});
