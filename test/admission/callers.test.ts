import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { Agent } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { validator } from "../../shared/index.ts";
import { createAuthority, issue, type KeyPair } from "../../infra/webhook/x509.ts";
import { Widget } from "../support/kube.ts";
import { startRuntime, type TestRuntime } from "../support/runtime.ts";
import {
  addressOf,
  call,
  cluster,
  createWidget,
  reviewOf,
  startWebhook,
  strict,
  useCluster,
  verdictsOf,
  WIDGET,
} from "./world.ts";

const NOT_FOUND = { status: 404, text: "not found\n" };
const newAuthority = () => createAuthority("clients", new Date(Date.now() + 3_600_000));
let folder: string;
let client: KeyPair;
let platform: TestRuntime;

// The API server shows a client certificate to webhooks that ask for one.
useCluster(async () => {
  folder = await mkdtemp(join(tmpdir(), "watchbill-clients-"));
  const authority = await newAuthority();
  client = await issue(authority, "kube-apiserver");
  const user = { "client-certificate-data": btoa(client.cert), "client-key-data": btoa(client.key) };
  const configuration = {
    apiVersion: "apiserver.config.k8s.io/v1",
    kind: "WebhookAdmissionConfiguration",
    kubeConfigFile: join(folder, "users.json"),
  };
  const plugins = [{ name: "ValidatingAdmissionWebhook", configuration }];
  const files = {
    "ca.crt": authority.cert,
    "users.json": JSON.stringify({ apiVersion: "v1", kind: "Config", users: [{ name: "*", user }] }),
    "admission.json": JSON.stringify({ apiVersion: configuration.apiVersion, kind: "AdmissionConfiguration", plugins }),
  };
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text);
  return { apiServerArgs: [`--admission-control-config-file=${join(folder, "admission.json")}`] };
});
beforeAll(async () => void (platform = await (await startRuntime(cluster, {})).ready()));
afterAll(async () => {
  await platform?.stop();
  await rm(folder, { recursive: true, force: true });
});

/** Verdicts are stored in order, so any earlier one would be there before the API server's. */
async function expectNoDirectVerdict(service: string) {
  expect(await createWidget("bad")).toContain("bad widget");
  await expect.poll(async () => (await verdictsOf(service)).map(({ user }) => user.username)).toEqual(["admin"]);
}

test("a malformed, too deep or oversized review gets a 4xx that does not quote it, and leaves no verdict", async () => {
  const { name } = await startWebhook({ strict });
  const address = await addressOf(name, "strict");
  const deep = `${"[".repeat(100_000)}${"]".repeat(100_000)}`;
  const malformed = [
    "",
    "hunter2",
    "null",
    "[]",
    JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview" }),
    reviewOf(WIDGET).replace("k8s.io/v1", "k8s.io/v1beta1"),
    reviewOf(null),
    reviewOf({ ...WIDGET, kind: "hunter2?" }),
    reviewOf({ ...WIDGET, metadata: { name: ["hunter2"] } }),
    reviewOf(WIDGET, { namespace: 7 }),
    reviewOf(WIDGET, { uid: undefined }),
    reviewOf(WIDGET, { userInfo: null }),
    reviewOf(WIDGET, { userInfo: { username: "direct", groups: "hunter2" } }),
    reviewOf(WIDGET, { operation: "CONNECT" }),
    reviewOf(WIDGET, { operation: "UPDATE" }),
    reviewOf({ ...WIDGET, spec: "DEEP" }).replace('"DEEP"', deep),
    reviewOf(WIDGET, { userInfo: { username: "direct", extra: "DEEP" } }).replace('"DEEP"', deep),
  ];
  for (const body of malformed) {
    const { status, text } = await call(address, body);
    expect(status, body.slice(0, 200)).toBe(400);
    expect(text).not.toContain("hunter2");
  }
  const huge = reviewOf({ ...WIDGET, spec: { message: "x".repeat(9 << 20) } });
  expect((await call(address, huge)).status).toBe(413);
  expect((await call({ ...address, headers: { "transfer-encoding": "chunked" } }, huge)).status).toBe(413);
  expect((await call({ ...address, method: "GET" }, "")).status).toBe(405);
  await expectNoDirectVerdict(name);
});

test("a caller without the token gets the same 404 whatever it asks, and leaves no verdict", async () => {
  const { name, url } = await startWebhook({ strict });
  const address = await addressOf(name, "strict");
  const token = new URL(address.url).pathname.split("/")[1]!;
  const wrong = `${token.startsWith("0") ? "1" : "0"}${token.slice(1)}`;
  for (const path of ["", "healthz", "strict/Fail", `${wrong}/strict/Fail`, `${wrong}/none/Fail`, `${token}0/strict`]) {
    const target = { ...address, url: url.href + path };
    expect([await call(target), await call(target, "{"), await call({ ...target, method: "GET" }, "")]).toEqual(
      Array(3).fill(NOT_FOUND),
    );
  }
  await expectNoDirectVerdict(name);
  expect((await call(address)).status).toBe(200);
});

test("with a client authority the token is not enough, even in a resumed TLS session", async () => {
  const { name } = await startWebhook({ strict }, { clientAuthorityFile: join(folder, "ca.crt") });
  const address = await addressOf(name, "strict");
  // This agent opens a connection for each call, and resumes the session of the last.
  const agent = new Agent({ keepAlive: false });
  for (let round = 0; round < 3; round++) expect(await call({ ...address, agent })).toEqual(NOT_FOUND);
  expect(await call({ ...address, ...(await issue(await newAuthority(), "kube-apiserver")) })).toEqual(NOT_FOUND);
  await expectNoDirectVerdict(name);
  for (let round = 0; round < 3; round++) expect((await call({ ...address, ...client, agent })).status).toBe(200);
});

test("replicas that demand client certificates still hand over to each other", async () => {
  const options = { name: "certified", clientAuthorityFile: join(folder, "ca.crt") };
  const first = await startWebhook({ strict }, options);
  await (await startWebhook({ strict }, options)).stop();
  expect((await addressOf("certified", "strict")).url).toContain(first.url.href);
});

test("the token is replaced after a call that its caller gave up", async () => {
  const gaveUp = new AbortController();
  const slow = validator({ for: Widget, validate: () => new Promise(() => gaveUp.abort()) });
  const { name } = await startWebhook({ slow }, { timeoutMs: 3000 });
  const address = await addressOf(name, "slow");
  await expect(call({ ...address, signal: gaveUp.signal })).rejects.toThrow("aborted");
  await expect.poll(() => call(address, "{")).toEqual(NOT_FOUND);
});
