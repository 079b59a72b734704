import { setTimeout as sleep } from "node:timers/promises";
import { Webhook } from "standardwebhooks";
import { readFileSync } from "node:fs";
import { CloudEvent, HTTP } from "cloudevents";
import { describe } from "vitest";
import { watchId, withKey } from "../../infra/nats/subjects.ts";
import type { LoadedFunction } from "../../infra/project/service.ts";
import { ConfigMap, Namespace, reconciler, Secret, watch, type ObjectContext } from "../../shared/index.ts";
import { gate, names, testWithScenes, type Scene } from "../dispatcher/scene.ts";
import { newKey } from "../support/calls.ts";
import type { TestService } from "../support/runtime.ts";
import { readRuns } from "../support/streams.ts";
import { dataOf, gateway, isRun, post, refusal, type Message, type Reply } from "./gateway.ts";
import { urlFunctions } from "./url-functions.ts";
import { processes } from "./processes.ts";

const test = testWithScenes();

type Meddle = (call: Message, pass: () => Promise<Reply>) => Promise<Reply | undefined>;

/** A function that notes when each key runs, called through a gateway that may meddle. */
async function startBehind(
  scene: Scene,
  meddle: Meddle,
  {
    timeoutMs = 30_000,
    enqueue = "dispatcher",
    ...service
  }: TestService & Partial<Pick<LoadedFunction, "timeoutMs" | "enqueue">> = {},
) {
  const starts: { name: string; at: number }[] = [];
  const definition = reconciler({
    for: scene.Thing,
    reads: [ConfigMap],
    async reconcile({ metadata }, ctx: ObjectContext<any>) {
      starts.push({ name: metadata.name, at: Date.now() });
      await ctx.setStatus({ seen: metadata.generation });
    },
  });
  async function via(url: string) {
    const proxy = await gateway((call) => meddle(call, () => post(url, call)));
    scene.onTestFinished(proxy.close);
    return proxy.url;
  }
  const runtime = await scene.start({ functions: { fn: { definition, timeoutMs, enqueue } }, ...service, via });
  return {
    runtime,
    starts,
    converged: () => scene.expect.poll(scene.unreconciled).toEqual([]),
    outcomes: async () => (await readRuns(scene.servers.natsUrl, "test")).map(({ outcome }) => outcome),
  };
}

describe.concurrent("a call that fails", () => {
  test.for([
    ["a dropped connection", async () => undefined],
    ["a gateway's timeout", async () => refusal(504)],
    [
      "a reply that was altered",
      async (reply: Reply) => ({ ...reply, body: Buffer.from(reply.body.toString().replace("done", "gone")) }),
    ],
  ] as const)("after %s, the key waits out the deadline, and no other does", async ([, spoil], { scene }) => {
    const { expect } = scene;
    let deadline = 0;
    const meddle: Meddle = async (call, pass) => {
      if (deadline || !isRun(call)) return pass();
      ({ deadline } = dataOf(call));
      return spoil(await pass());
    };
    const { starts, outcomes, converged } = await startBehind(scene, meddle, { timeoutMs: 4000 });
    await scene.create("lost");
    await expect.poll(outcomes).toEqual(["lost"]);
    await scene.edit("lost");
    await scene.create("other");
    await converged();
    expect(starts.map(({ name }) => name).slice(0, 3)).toEqual(["lost", "other", "lost"]);
    expect(starts[2]!.at).toBeGreaterThan(deadline);
    await scene.drained();
  });

  test("429 holds the function back for its Retry-After, and counts against no key", async ({ scene }) => {
    const arrivals: number[] = [];
    const meddle: Meddle = async (call, pass) =>
      isRun(call) && arrivals.push(Date.now()) === 1 ? refusal(429, { "retry-after": "2" }) : pass();
    const { outcomes, converged } = await startBehind(scene, meddle);
    await scene.create("a");
    await converged();
    scene.expect(arrivals[1]! - arrivals[0]!).toBeGreaterThan(1900);
    await scene.expect.poll(outcomes).toEqual(["done"]);
  });

  test("a cold start longer than the timeout costs the run none of its time", async ({ scene }) => {
    let warm: Promise<void> | undefined;
    const { outcomes, converged } = await startBehind(scene, (_, pass) => (warm ??= sleep(3000)).then(pass), {
      timeoutMs: 2000,
    });
    await scene.create("a");
    await converged();
    await scene.expect.poll(outcomes).toEqual(["done"]);
  });

  test.for(["dispatcher", "function"] as const)(
    "an outage shows in health, is blamed on no key, and ends by itself (enqueue: %s)",
    async (enqueue, { scene }) => {
      let isDown = true;
      const { runtime, outcomes, converged } = await startBehind(
        scene,
        async (_, pass) => (isDown ? refusal(502) : pass()),
        { enqueue },
      );
      await scene.create(...names(5));
      await scene.expect
        .poll(runtime.problems)
        .toEqual([scene.expect.stringMatching(/^endpoint\/fn: .* answered 502$/)]);
      isDown = false;
      await converged();
      await scene.expect.poll(outcomes).toEqual(Array(5).fill("done"));
      scene.expect(runtime.problems()).toEqual([]);
    },
  );

  test("a refusal of one call fails that key alone, and its body is never quoted", async ({ scene }) => {
    const meddle: Meddle = async (call, pass) =>
      dataOf(call).key?.name === "huge" ? { ...refusal(413), body: Buffer.from("hunter2") } : pass();
    await startBehind(scene, meddle);
    await scene.create("huge", "small");
    await scene.expect.poll(scene.unreconciled).toEqual(["huge"]);
    const failing = async () => (await scene.status()).services[0]!.functions[0]!.failing;
    await scene.expect
      .poll(failing)
      .toMatchObject([{ key: "default/huge", error: scene.expect.stringMatching(/answered 413$/) }]);
  });

  test("runs that are turned down show in health, although pings are answered", async ({ scene }) => {
    let isRefusing = true;
    const { runtime, converged } = await startBehind(scene, async (call, pass) =>
      isRefusing && isRun(call) ? refusal(409) : pass(),
    );
    await scene.create("a");
    await scene.expect.poll(runtime.problems).toEqual([scene.expect.stringMatching(/answered 409$/)]);
    isRefusing = false;
    await converged();
    await scene.expect.poll(runtime.problems).toEqual([]);
  });

  test("a change that the mapper turns down is reported, and those around it are served", async ({ scene }) => {
    const meddle: Meddle = async (call, pass) =>
      dataOf(call).changes?.some(({ object }: any) => object.metadata.name === "odd") ? refusal(422) : pass();
    const { runtime, converged } = await startBehind(scene, meddle, { enqueue: "function" });
    await scene.create("first");
    await converged();
    await scene.create("a", "odd", "b", "c");
    await scene.expect.poll(scene.unreconciled).toEqual(["odd"]);
    await scene.expect.poll(() => runtime.lines.join()).toContain("for default/odd");
  });

  test("mappers that hang behind HTTP hold up no other function of the same kind", async ({ scene }) => {
    const { expect, Thing } = scene;
    const stuck = gate();
    const ran: string[] = [];
    const keyed = (name: string) =>
      reconciler({
        watches: [watch(Thing, { map: ({ metadata }) => [{ name: metadata.name }] })],
        reconcile: (key) => void ran.push(`${name} ${key.name}`),
      });
    async function via(url: string) {
      const proxy = await gateway(async (call) => {
        if (dataOf(call).function === "slow" && dataOf(call).changes) await stuck.opened;
        return post(url, call);
      });
      scene.onTestFinished(proxy.close);
      return proxy.url;
    }
    await scene.start({ functions: { slow: keyed("slow"), quick: keyed("quick") }, via });
    await scene.create("a");
    await expect.poll(() => ran).toContain("quick a");
    await scene.create("b");
    await expect.poll(() => ran).toContain("quick b");
    expect(ran.filter((entry) => entry.startsWith("slow"))).toEqual([]);
    stuck.open();
    await expect.poll(() => ran).toEqual(expect.arrayContaining(["slow a", "slow b"]));
  });
});

describe.concurrent("the function's door", () => {
  /** Lets a first run through, and gives its call. */
  async function overhear(scene: Scene, service?: TestService) {
    let heard: Message | undefined;
    const behind = await startBehind(scene, (call, pass) => ((heard = isRun(call) ? call : heard), pass()), service);
    await scene.create("a");
    await behind.converged();
    const { url, keyFile } = behind.runtime.served!;
    return { ...behind, url, key: readFileSync(keyFile, "utf8").trim(), heard: heard! };
  }

  function signed(key: string, id: string, { headers, body }: { headers: object; body: unknown }): Message {
    const now = new Date();
    const signature = new Webhook(key).sign(id, now, String(body));
    const timestamp = Math.floor(+now / 1000);
    const added = { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": signature };
    return { headers: { ...headers, ...added }, body: Buffer.from(String(body)) };
  }

  test("takes both modes from the CloudEvents SDK, signed and checked by the Standard Webhooks library", async ({
    scene,
  }) => {
    const { url, key, heard, starts } = await overhear(scene);
    for (const mode of ["binary", "structured"] as const) {
      const data = { ...dataOf(heard), id: mode, live: true };
      const event = new CloudEvent({ id: mode, source: "/test", type: heard.headers["ce-type"], data });
      const { status, headers, body } = await post(url, signed(key, mode, HTTP[mode](event)));
      scene.expect([status, headers["webhook-id"]]).toEqual([200, `reply-${mode}`]);
      scene.expect(new Webhook(key).verify(body, headers)).toMatchObject({ outcome: "done", writes: [] });
      scene.expect(HTTP.toEvent({ headers, body: body.toString() })).toMatchObject({ data: { outcome: "done" } });
    }
    scene.expect(starts).toHaveLength(3);
  });

  test("runs nothing for a call that is unsigned, altered, repeated, late, malformed or for another version", async ({
    scene,
  }) => {
    const { url, key, heard, starts } = await overhear(scene);
    const { "content-length": _, ...headers } = heard.headers;
    const like = (changes: object, signer = key, type = headers["ce-type"]) =>
      signed(signer, "x", {
        headers: { ...headers, "ce-id": "x", "ce-type": type },
        body: JSON.stringify({ ...dataOf(heard), id: "x", ...changes }),
      });
    const calls: [Message, number][] = [
      [{ headers: { ...headers, "webhook-signature": "" }, body: heard.body }, 401],
      [like({}, newKey()), 401],
      [{ ...like({}), body: like({ live: true }).body }, 401],
      [heard, 500],
      [like({ deadline: Date.now() - 1 }), 409],
      [like({ version: "2" }), 409],
      [like({ function: "other" }), 404],
      [like({ deadline: "soon" }), 400],
      [like({}, key, "dev.watchbill.admission.requested"), 400],
      [signed(key, "x", { headers: { ...headers, "ce-id": "x" }, body: "{" }), 400],
      [signed(key, "x", { headers: { "content-type": "application/cloudevents-batch+json" }, body: "[]" }), 415],
      [{ headers: { ...headers, "content-length": 2 ** 30 }, body: heard.body }, 413],
    ];
    const statuses = await Promise.all(calls.map(async ([call]) => (await post(url, call)).status));
    scene.expect(statuses).toEqual(calls.map(([, status]) => status));
    scene.expect(starts).toHaveLength(1);
    for (const path of ["/_/health", "/_/ready", "/healthz", "/readyz", "/metrics"]) {
      scene.expect((await fetch(url + path)).status).toBe(200);
    }
  });

  test("its token reads the declared kinds in the service's namespaces, and nothing else", async ({ scene }) => {
    await scene.kube.create(ConfigMap, "door");
    const { heard } = await overhear(scene, { namespaces: ["default"] });
    const { cache } = dataOf(heard);
    const ask = async (path: string, request: object, token = cache.token) => {
      const body = Buffer.from(JSON.stringify(request));
      const reply = await post(`${cache.url}/${path}`, { headers: { authorization: `Bearer ${token}` }, body });
      return reply.status === 200 ? dataOf(reply).value.metadata.name : reply.status;
    };
    const [maps, secrets] = [watchId(ConfigMap), watchId(Secret)];
    const one = (watch: string, namespace: string) => ({ watch, object: withKey(watch, { namespace, name: "door" }) });
    scene.expect(await ask("object", one(maps, "default"))).toBe("door");
    const refused = await Promise.all([
      ask("object", one(maps, "default"), "guess"),
      ask("object", one(maps, "kube-system")),
      ask("object", one(secrets, "default")),
      ask("feed", { watch: watchId(Namespace) }),
      ask("feed", { watch: maps, namespace: "kube-system" }),
      ask("object", { ...one(secrets, "default"), watch: maps }),
      ask("object", { watch: maps, object: `${maps}.*.*` }),
      ask("object", { watch: maps, object: `${maps}.default.>` }),
    ]);
    scene.expect(refused).toEqual([401, 403, 403, 403, 403, 400, 400, 400]);
  });
});

describe.concurrent("a function at a url", () => urlFunctions(test));
describe.concurrent("processes from a built image", () => processes(test));
