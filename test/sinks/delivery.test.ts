import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Webhook } from "standardwebhooks";
import { afterAll, beforeAll, describe, it } from "vitest";
import { openDeadLetters } from "../../infra/nats/layout.ts";
import { ConfigMap, Namespace, Secret } from "../../shared/index.ts";
import { anyKind } from "../functions/world.ts";
import { startTestCluster, type TestCluster } from "../support/cluster.ts";
import { connectKube, type Kube } from "../support/kube.ts";
import { spawnReplica, watchbill, writeProject, type Replica } from "../support/replica.ts";
import { withBus } from "../support/streams.ts";
import { startReceiver, type Receiver } from "./receiver.ts";

const Policy = anyKind("Policy");
const KEY = `whsec_${randomBytes(32).toString("base64")}`;
const PASSWORD = "correct-horse-battery";
const never = new Promise<never>(() => {});

let cluster: TestCluster;
let kube: Kube;
let receiver: Receiver;
let replica: Replica;
let config: string;

const HANDLER = `
import { defineKind, generationChanged, Secret, sink, TerminalError } from "watchbill";
export default sink({
  for: defineKind({ apiVersion: "test.example.com/v1", kind: "Policy" }),
  selector: "for=coded",
  when: generationChanged,
  reads: [Secret],
  async handle({ type, object, previous }, ctx) {
    if (object.spec.secret) {
      const { data } = await ctx.get(Secret, { namespace: "default", name: object.spec.secret }, { live: true });
      object.spec.copied = atob(data.password);
      throw new TerminalError("could not log in with " + object.spec.copied);
    }
    ctx.log.info("handled", { type, step: object.spec.step, before: previous?.spec.step });
  },
});`;

beforeAll(async () => {
  [cluster, receiver] = await Promise.all([startTestCluster(), startReceiver()]);
  kube = await connectKube(cluster.kubeconfig);
  await Promise.all([kube.define(Policy), kube.create(Namespace, "elsewhere")]);
  await create("plain", "from-before");
  await sleep(1000);
  const policies = [{ apiVersion: Policy.apiVersion, kind: "Policy", secret: ["spec.password"] }];
  const entry = (name: string, rest = {}) => ({
    [name]: { url: `${receiver.url}/${name}?token=t0ken`, kinds: policies, selector: `for=${name}`, ...rest },
  });
  const quick = { retry: 2, backoffDelay: 0.01 };
  const core = (kind: string) => [{ apiVersion: "v1", kind }];
  const sinks = {
    ...entry("plain"),
    ...entry("signed", { keyFile: "key" }),
    ...entry("secrets", { kinds: core("Secret") }),
    ...entry("stuck", { concurrency: 4, delivery: { retry: 1000, backoffDelay: 0.05, backoffMax: 0.05 } }),
    ...entry("hanging", { selector: "for=stuck" }),
    ...entry("rules", { timeout: 3, delivery: { ...quick, deadLetterUrl: `${receiver.url}/dead` } }),
    ...entry("stored", { delivery: quick }),
    ...entry("resource", { shape: "apiserversource-resource" }),
    ...entry("reference", { shape: "apiserversource-reference", kinds: [...core("Namespace"), ...core("ConfigMap")] }),
    ...entry("large", { shape: "apiserversource-resource" }),
  };
  const functions = { coded: { handler: "coded.ts" } };
  config = await writeProject(cluster.directory, {
    "serverless.yml": JSON.stringify({ service: "feeds", namespaces: ["default"], functions, sinks }),
    "coded.ts": HANDLER,
    key: `${KEY}\r\n`,
  });
  replica = await spawnReplica(cluster, config).ready();
});

afterAll(async () => {
  await replica?.kill();
  receiver?.close();
  await kube?.close();
  await cluster?.stop();
});

const labelled = (sink: string) => ({ metadata: { labels: { for: sink } } });
const create = (sink: string, key: string | { namespace: string; name: string }, spec = {}) =>
  kube.create(Policy, key, { ...labelled(sink), spec: { step: 0, ...spec } });
const step = (name: string, to: number) => kube.patch(Policy, name, { spec: { step: to } });
const command = (...args: string[]) => watchbill(cluster, ...args, "--config", config);
const letters = async (sink: string) => JSON.parse(await command("dead-letters", sink, "-o", "json"));
const statusOf = async (sink: string) =>
  JSON.parse(await command("status", "-o", "json")).services[0].sinks.find(({ name }: any) => name === sink);

describe.concurrent("a sink", () => {
  it("gets each change in its scope once, in order, and no object from before it", async ({ expect }) => {
    await create("plain", { namespace: "elsewhere", name: "outside" });
    await create("nobody", "unselected");
    await create("plain", "one");
    await step("one", 1);
    await kube.delete(Policy, "one");
    await expect.poll(() => receiver.at("plain").at(-1)?.event.type).toMatch(/deleted/);
    const events = receiver.at("plain").map(({ event }) => event);
    expect(events).toMatchObject([
      { type: "dev.watchbill.object.created", subject: "default/one", partitionkey: "Policy/default/one" },
      {
        type: "dev.watchbill.object.updated",
        data: { object: { spec: { step: 1 } }, previous: { spec: { step: 0 } } },
      },
      { type: "dev.watchbill.object.deleted", name: "one" },
    ]);
    const sequences = events.map(({ sequence }) => sequence);
    expect([...new Set(sequences)].sort()).toEqual(sequences);
  });

  it("with a key gets events that Standard Webhooks verifies, attributes included", async ({ expect }) => {
    await create("signed", "signed", { password: PASSWORD });
    await expect.poll(() => receiver.at("signed")).toHaveLength(1);
    const { body, headers } = receiver.at("signed")[0]!;
    expect(new Webhook(KEY).verify(body, headers as any)).toMatchObject({ type: "dev.watchbill.object.created" });
    expect(body).not.toContain(PASSWORD);
  });

  it("gets no Secret's data", async ({ expect }) => {
    await kube.create(Secret, "token", { ...labelled("secrets"), stringData: { password: PASSWORD } });
    await expect.poll(() => receiver.at("secrets")).toHaveLength(1);
    expect(Object.keys(receiver.at("secrets")[0]!.event.data.object)).toEqual(["apiVersion", "kind", "metadata"]);
  });

  it("is held up by no failing object or other sink, and keeps that object's order", async ({ expect }) => {
    let cured = false;
    receiver.answers.set("hanging", () => never);
    receiver.answers.set("stuck", ({ event }) => (event.name.startsWith("bad") && !cured ? 500 : 202));
    await Promise.all(Array.from({ length: 8 }, (_, index) => create("stuck", `bad-${index}`)));
    for (let to = 1; to < 20; to++) await step("bad-0", to);
    await create("stuck", "good");
    await expect.poll(() => receiver.steps("stuck", "good")).toEqual([0]);
    await expect.poll(() => replica.metric('watchbill_sink_failing_objects{sink="stuck"')).toBe(8);
    expect(await statusOf("stuck")).toMatchObject({ failing: 8, error: "answered 500", deadLetters: 0 });
    expect(new Set(receiver.at("stuck", "bad-0").map(({ event }) => event.id)).size).toBe(1);
    cured = true;
    await expect.poll(() => receiver.steps("stuck", "bad-0")).toEqual([...Array(20).keys()]);
  });

  it("is retried by Knative's rules, and then its dead-letter URL is told why", async ({ expect }) => {
    const attempts = { 302: 1, 400: 1, 401: 1, 404: 3, 408: 3, 409: 3, 429: 3, 503: 3 };
    receiver.answers.set("rules", ({ event }) => {
      const [what, status] = event.name.split("-");
      const isFirst = receiver.at("rules", event.name).length === 1;
      if (what === "status") return { status: Number(status), body: "no", headers: { location: "/plain" } };
      if (what === "silent") return isFirst ? never : 202;
      return what === "busy" && isFirst
        ? { status: 429, headers: { "retry-after": "1" } }
        : what === "busy"
          ? 202
          : 400;
    });
    receiver.answers.set("dead", ({ event }) => (event.name === "unwanted" ? 403 : 202));
    const names = [...Object.keys(attempts).map((status) => `status-${status}`), "busy", "silent", "unwanted"];
    await Promise.all(names.map((name) => create("rules", name)));

    await expect.poll(() => ["busy", "silent"].flatMap((name) => receiver.steps("rules", name))).toEqual([0, 0]);
    const [refused, taken] = receiver.at("rules", "busy");
    expect(taken!.at - refused!.at).toBeGreaterThan(950);
    await expect.poll(() => receiver.at("dead")).toHaveLength(9);
    for (const [status, count] of Object.entries(attempts)) {
      expect(receiver.at("rules", `status-${status}`), status).toHaveLength(count);
      expect(receiver.at("dead", `status-${status}`)[0]!.event).toMatchObject({
        knativeerrorcode: status,
        knativeerrordata: btoa("no"),
        knativeerrordest: receiver.url,
      });
    }
    await expect
      .poll(() => letters("rules"))
      .toMatchObject([
        { error: "answered 400; and at the dead-letter URL: answered 403", event: { name: "unwanted" } },
      ]);
  });

  it("in ApiServerSource's shape sees what a watch with its selector would", async ({ expect }) => {
    await create("nobody", "roaming");
    await kube.patch(Policy, "roaming", labelled("resource"));
    await step("roaming", 1);
    const left = await kube.patch(Policy, "roaming", labelled("nobody"));
    await kube.create(Namespace, "fleet", labelled("reference"));
    await kube.create(ConfigMap, "notes", labelled("reference"));
    await expect.poll(() => [receiver.at("resource").length, receiver.at("reference").length]).toEqual([3, 2]);

    const events = receiver.at("resource").map(({ event }) => event);
    const types = ["add", "update", "delete"].map((verb) => `dev.knative.apiserver.resource.${verb}`);
    expect(events.map(({ type }) => type)).toEqual(types);
    expect(events[2].data.metadata).toMatchObject({
      labels: { for: "resource" },
      resourceVersion: left.metadata.resourceVersion,
    });
    expect(events[0].subject).toBe("/apis/test.example.com/v1/namespaces/default/policies/roaming");
    const { headers, body } = receiver.at("reference", "fleet")[0]!;
    expect(Object.fromEntries(Object.entries(headers).filter(([name]) => /^ce-|^content-type/.test(name)))).toEqual({
      "content-type": "application/json",
      "ce-specversion": "1.0",
      "ce-id": expect.stringMatching(/^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-8[\da-f]{3}-[\da-f]{12}$/),
      "ce-source": kube.api.server.origin,
      "ce-type": "dev.knative.apiserver.ref.add",
      "ce-subject": "/apis/v1/namespaces//namespaces/fleet",
      "ce-time": expect.any(String),
      "ce-kind": "Namespace",
      "ce-apiversion": "v1",
      "ce-name": "fleet",
      "ce-namespace": "",
    });
    expect(body).toBe('{"kind":"Namespace","name":"fleet","apiVersion":"v1"}');
    expect(receiver.at("reference", "notes")[0]!.event.data.namespace).toBe("default");
  });

  it("in ApiServerSource's shape gets all of an object too large for NATS", async ({ expect }) => {
    await create("large", "large", { text: "x".repeat(1_200_000), password: PASSWORD });
    await expect.poll(() => receiver.at("large").length).toBe(1);
    expect(receiver.at("large")[0]!.event.data.spec.text).toHaveLength(1_200_000);
    expect(receiver.at("large")[0]!.body.includes(PASSWORD)).toBe(false);
  });

  it("that is a function gets what passes its predicate, and leaks no secret into a dead letter", async ({
    expect,
  }) => {
    await create("coded", "coded");
    await kube.patch(Policy, "coded", { status: { ignored: true } });
    await step("coded", 1);
    await kube.create(Secret, "login", { stringData: { password: PASSWORD } });
    await create("coded", "leaky", { secret: "login" });
    await expect
      .poll(() => replica.logs().filter(({ msg }) => msg === "handled"))
      .toMatchObject([
        { sink: "coded", key: "default/coded", type: "created", step: 0 },
        { type: "updated", step: 1, before: 0 },
      ]);
    await expect.poll(() => replica.metric('watchbill_sink_stored_dead_letters{sink="coded"')).toBe(1);
    const stored = await letters("coded");
    expect(stored).toMatchObject([{ error: "could not log in with ***" }]);
    expect(JSON.stringify([stored, replica.lines])).not.toContain(PASSWORD);
  });
});

it("keeps dead letters until they are redelivered or discarded, and waits when there is no room", async ({
  expect,
}) => {
  const resize = (bytes: number) =>
    withBus(cluster.natsUrl, async (bus) => {
      const stream = await openDeadLetters(bus, "create", "feeds");
      await bus.api(`STREAM.UPDATE.${stream.name}`, { ...(await stream.info()).config, max_bytes: bytes });
    });
  let refused = ["kept", "hopeless"];
  receiver.answers.set("stored", ({ event }) => (refused.includes(event.name) ? 400 : 202));
  await resize(50_000);
  await create("stored", "kept", { text: "x".repeat(60_000) });
  await step("kept", 1);
  await expect.poll(async () => (await replica.fetch("/readyz")).text).toContain("cannot store a dead letter");
  expect(receiver.at("stored", "kept")).toHaveLength(1);
  await resize(1_000_000);
  await create("stored", "hopeless", { text: "\u009b2J" });
  await expect.poll(() => replica.metric('watchbill_sink_dead_letters_total{sink="stored",to="store"')).toBe(3);
  expect(await command("status")).toMatch(/^feeds\/stored +0 +0 +3 +0/m);
  expect(await command("dead-letters", "stored", "-o", "json")).toContain('"\\u009b2J"');

  refused = ["hopeless"];
  await command("dead-letters", "stored", "--redeliver");
  await expect.poll(() => receiver.steps("stored", "kept")).toEqual([0, 1]);
  await expect
    .poll(() => command("dead-letters", "stored"))
    .toMatch(/^SINK.*\nstored .* created +Policy +default\/hopeless +answered 400\n$/);
  expect(await command("dead-letters", "stored", "--discard")).toBe("stored: 1 discarded\n");
  expect(await letters("stored")).toEqual([]);
});
