import { createHash } from "node:crypto";
import { mkdtemp, readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Appender, historyHead } from "../../infra/audit/appender.ts";
import { verify } from "../../infra/audit/verify.ts";
import { encodeObjectEvent, UPDATED, versionOf } from "../../infra/events/object-event.ts";
import { gapEvent } from "../../infra/events/records.ts";
import * as queries from "../../infra/history/index.ts";
import { startLocalNatsCluster } from "../../infra/local/nats.ts";
import { Bus, textOf } from "../../infra/nats/bus.ts";
import { openBaseline, openHistory, openState } from "../../infra/nats/layout.ts";
import { watchId, withKey } from "../../infra/nats/subjects.ts";
import { DeadLetters } from "../../infra/sinks/dead-letters.ts";
import { ConfigMap, defineKind, metadataOf, reconciler } from "../../shared/index.ts";
import { shareCluster, startRoles, type Rig } from "../bridge/rig.ts";
import { readAll } from "../support/streams.ts";
import { brief, command, copied } from "./world.ts";

const setUp = shareCluster();
const { signal } = new AbortController();
const RECORDING = { roles: ["bridge", "audit"] } as const;

const idOf = (rig: Rig, name: string) => withKey(watchId(rig.kind), { namespace: "default", name });

async function story(rig: Rig, name: string) {
  return (await queries.timeline(await queries.openLog(rig.bus), idOf(rig, name)))?.entries.map(brief);
}

/** Each object's `spec.n` at a time, with `?` if in doubt. The whole kind and each object alone must agree. */
async function stateAt(rig: Rig, timeMs: number, names: string[]) {
  const log = await queries.openLog(rig.bus);
  const all = await queries.kindAt(log, { watch: watchId(rig.kind) }, timeMs, signal);
  const each = await Promise.all(names.toSorted().map((name) => queries.objectAt(log, idOf(rig, name), timeMs)));
  expect(each.filter(Boolean)).toEqual(all);
  return all.map(({ object, doubt }: any) => `${object.metadata.name}=${object.spec.n}${doubt ? "?" : ""}`).join(" ");
}

/** Waits until all that has happened is in the log, and gives a time after it. */
async function settled(rig: Rig) {
  await rig.converged();
  await expect.poll(async () => (await rig.checkpoint())?.served).toBe(true);
  await copied(rig.bus);
  return Date.now();
}

/** Pushes all that the log holds out of it. */
async function overfill(rig: Rig) {
  const history = await openHistory(rig.bus, "read");
  const { last_seq: end } = (await history.info()).state;
  while ((await history.info()).state.first_seq <= end) {
    await Promise.all(Array.from({ length: 40 }, () => rig.platform.events.put("note", "x".repeat(2000))));
    await copied(rig.bus);
  }
}

const check = async (rig: Rig) => verify(await queries.openLog(rig.bus), {}, signal);

test("changes that a relist finds are shown after a gap, and their time is in doubt", async () => {
  const rig = await setUp();
  const names = ["changed", "deleted", "same"];
  await startRoles(rig.servers, { roles: ["audit"] });
  const bridge = await rig.bridge();
  for (const name of names) await rig.create(name, { n: 1 });
  await settled(rig);
  await bridge.stop();
  for (const n of [2, 3]) await rig.update("changed", { n });
  await rig.kube.delete(rig.kind, "deleted");
  const unseen = Date.now();
  const key = `${watchId(rig.kind)}.checkpoint`;
  await rig.platform.state.put(key, { ...(await rig.checkpoint()), resume: undefined });
  await rig.bridge();
  const after = await settled(rig);

  expect(await story(rig, "changed")).toEqual(["created spec.n=1", "gap relist", "updated spec.n=3"]);
  expect(await story(rig, "deleted")).toEqual(["created spec.n=1", "gap relist", "deleted"]);
  expect(await story(rig, "same")).toEqual(["created spec.n=1"]);
  expect(await stateAt(rig, unseen, names)).toBe("changed=1? deleted=1? same=1");
  expect(await stateAt(rig, after, names)).toBe("changed=3 same=1");
});

test("objects older than retention are right, also after the cache is wiped and when the kind is not watched", async () => {
  const rig = await setUp();
  const names = ["changed", "early", "edited", "same", "vanished"];
  const options = { ...RECORDING, history: { maxBytes: 200_000 } };
  const first = await rig.bridge(options);
  for (const name of names) await rig.create(name, { n: 1 });
  await rig.kube.delete(rig.kind, "early");
  const expired = await settled(rig);
  await overfill(rig);
  const quiet = Date.now();
  await rig.update("edited", { n: 2 });
  await settled(rig);
  expect(await stateAt(rig, quiet, names)).toBe("changed=1 edited=1 same=1 vanished=1");
  await expect(stateAt(rig, expired, names)).rejects.toThrow("the oldest record that retention has kept");
  expect(await story(rig, "edited")).toEqual(["gap retention", "updated spec.n=2"]);
  expect(await story(rig, "same")).toEqual(["created spec.n=1", "gap retention"]);
  expect(first.lines.join()).toContain("the audit log is nearly full");

  await first.stop();
  await rig.bus.api("STREAM.DELETE.WATCHBILL_STATE");
  expect(await stateAt(rig, quiet, names)).toBe("changed=1? edited=1 same=1? vanished=1?");
  expect(await story(rig, "same")).toEqual(["created spec.n=1", "gap retention", "gap unwatched"]);

  await rig.update("changed", { n: 2 });
  await rig.kube.delete(rig.kind, "vanished");
  await rig.bridge(options);
  const rebuilt = await settled(rig);
  expect(await stateAt(rig, quiet, names)).toBe("changed=1? edited=1 same=1 vanished=1?");
  expect(await stateAt(rig, rebuilt, names)).toBe("changed=2 edited=2 same=1");
  const wide: string[] = [];
  for await (const some of queries.changes(await queries.openLog(rig.bus), {}, {}, signal))
    wide.push(...some.map(brief));
  expect(wide).toEqual(["gap retention", "updated spec.n=2", "gap relist", "updated spec.n=2"]);

  await overfill(rig);
  expect(await stateAt(rig, Date.now(), names)).toBe("changed=2 edited=2 same=1");
  expect(await check(rig)).toMatchObject({ intact: true });
});

test("in a log that has expired records, lost ones still cause doubt, and no object exists before it was made", async () => {
  const rig = await setUp();
  await startRoles(rig.servers, { roles: ["audit"], history: { maxBytes: 100_000 } });
  const { events } = rig.platform;
  await events.put("note", "first");
  await expect.poll(() => copied(rig.bus).then(() => true)).toBe(true);
  await overfill(rig);
  const asked = Date.now() - 1;
  async function update(name: string, createdMs: number) {
    const metadata = { name, uid: name, creationTimestamp: new Date(createdMs).toISOString() };
    const [old, object] = [1, 2].map((n): any => ({ metadata: { ...metadata, resourceVersion: `${n}` }, spec: { n } }));
    const change = { id: name, type: UPDATED, origin: "watch", object } as const;
    const body = encodeObjectEvent({ ...change, current: versionOf(object), previous: versionOf(old) }, 1e6);
    await events.publish(`object.${idOf(rig, name)}`, body);
    await copied(rig.bus);
  }
  await update("old", asked - 60_000);
  await update("young", asked + 1);
  expect(await stateAt(rig, asked, ["old", "young"])).toBe("old=1");
  await events.put("gap", gapEvent("1", "lost"));
  await copied(rig.bus);
  expect(await stateAt(rig, asked, ["old", "young"])).toBe("old=1?");
});

test("history goes on across a change of watch, hides what is secret now, and says when it is behind", async () => {
  const rig = await setUp();
  const audit = await startRoles(rig.servers, { roles: ["audit"] });
  const slim = metadataOf(rig.kind);
  await rig.want([slim], "slim");
  await startRoles(rig.servers);
  await rig.watching();
  await rig.create("a", { n: 1, pin: "hunter2" });
  await expect.poll(() => rig.summaries(slim)).toEqual(["created a"]);
  const early = Date.now();
  await rig.want();
  await settled(rig);
  await rig.update("a", { n: 2 });
  const late = await settled(rig);
  async function wide(named: boolean) {
    const log = await queries.openLog(rig.bus);
    const scope = named ? { kind: await queries.resolveKind(log, "thing") } : {};
    const all: string[] = [];
    for await (const some of queries.changes(log, scope, {}, signal)) all.push(...some.map(brief));
    return all;
  }
  const told = ["created", "gap relist", "listed spec.n=1 spec.pin=hunter2", "updated spec.n=2"];
  expect([await story(rig, "a"), await wide(true), await wide(false)]).toEqual([told, told, told]);
  const at = async (timeMs: number) => queries.objectAt(await queries.openLog(rig.bus), idOf(rig, "a"), timeMs);
  expect(await at(early)).toMatchObject({ incomplete: "metadata-only" });

  await rig.want([defineKind({ ...rig.kind, secret: ["spec.pin"] })]);
  await expect.poll(async () => JSON.stringify(await rig.stored())).not.toContain("hunter2");
  await copied(rig.bus);
  const shown = async () => JSON.stringify([await at(late), await story(rig, "a"), await wide(false)]);
  expect(await at(late)).toMatchObject({ incomplete: "redacted", object: { spec: { n: 2 } } });
  expect(await shown()).not.toContain("hunter2");
  const { stdout } = await command(rig.natsUrl, ["export"]);
  expect([stdout.includes('"n":1'), stdout.includes("hunter2")]).toEqual([true, false]);

  await audit.stop();
  await rig.update("a", { n: 3 });
  await expect.poll(async () => (await story(rig, "a"))?.at(-1)).toBe("gap behind");
  expect((await wide(true)).at(-1)).toBe("gap behind");
  expect(await queries.explain(await queries.openLog(rig.bus), idOf(rig, "a"))).toHaveProperty("behind");
  await rig.bus.api("STREAM.DELETE.WATCHBILL_STATE");
  expect(JSON.stringify(await at(late))).not.toContain("hunter2");
});

test.for(["one server", "a cluster"])("a former holder's late write leaves the chain whole on %s", async (where) => {
  const rig = await setUp();
  let { bus } = rig;
  if (where === "a cluster") {
    const cluster = await startLocalNatsCluster({ directory: await mkdtemp(join(rig.directory, "cluster-")) });
    onTestFinished(cluster.stop);
    bus = await Bus.connect(cluster.natsUrl);
    onTestFinished(() => bus.close());
  }
  const [history] = await Promise.all([openHistory(bus, "create"), openBaseline(bus, "create")]);
  const holder = async () => new Appender(history, await historyHead(history), "epoch");
  const notes = (...positions: number[]) => positions.map((position) => ({ key: "note", body: "{}", position }));
  const former = await holder();
  await former.append(notes(1));
  const next = await holder();
  await former.append(notes(2));
  await expect(next.append(notes(2, 3, 4))).rejects.toThrow("wrong last");
  await (await holder()).append(notes(3, 4));
  expect(await verify(await queries.openLog(bus), {}, signal)).toMatchObject({ intact: true, records: 4 });
});

test("a shorter age limit removes nothing before it is in the baseline", async () => {
  const rig = await setUp();
  const first = await rig.bridge(RECORDING);
  await rig.create("old", { n: 1 });
  await settled(rig);
  await first.stop();
  await (await openState(rig.bus, "read")).purge(">");
  await startRoles(rig.servers, { roles: ["audit"], history: { maxAgeMs: 200 } });
  await expect.poll(async () => (await queries.openLog(rig.bus)).info.state.messages).toBe(0);
  expect(await stateAt(rig, Date.now(), ["old"])).toBe("old=1?");
  expect(await check(rig)).toMatchObject({ intact: true, records: 0 });
});

test("a log that refuses records stops no run, fails its health check, and then catches up", async () => {
  const rig = await setUp();
  let reached = 0;
  const count = reconciler({ for: rig.kind, reconcile: ({ spec }) => void (reached = spec.n) });
  const runtime = await (
    await startRoles(rig.servers, { ...RECORDING, roles: [...RECORDING.roles, "dispatcher"], functions: { count } })
  ).ready();
  await rig.create("a", { n: 1 });
  await settled(rig);
  const history = await openHistory(rig.bus, "read");
  const { config, state } = await history.info();
  await rig.bus.api(`STREAM.UPDATE.${history.name}`, { ...config, discard: "new", max_bytes: state.bytes + 100 });
  await rig.update("a", { n: 2 });
  await expect.poll(() => runtime.problems().join()).toContain("audit");
  await rig.update("a", { n: 3 });
  await expect.poll(() => reached).toBe(3);

  await rig.bus.api(`STREAM.UPDATE.${history.name}`, config);
  await expect.poll(() => story(rig, "a")).toEqual(["created spec.n=1", "updated spec.n=2", "updated spec.n=3"]);
  expect(await check(rig)).toMatchObject({ intact: true });
});

test("redact erases a value from every file of NATS, leaves a record, and keeps the chain and the history", async () => {
  const rig = await setUp();
  const [password, token] = ['hunter2<&>"pw', "second-token"];
  const copy = reconciler({
    for: rig.kind,
    owns: [ConfigMap],
    async reconcile({ spec }, ctx) {
      const binaryData = { encoded: btoa(`x${spec.n}`) };
      await ctx.apply(ConfigMap, { metadata: { name: "copy" }, data: { url: `db://u:${spec.n}@host` }, binaryData });
      if (spec.n.includes(password)) throw new Error(`cannot log in with ${spec.n}`);
    },
  });
  const runtime = await (
    await startRoles(rig.servers, { roles: ["bridge", "audit", "dispatcher"], functions: { copy } })
  ).ready();
  const redact = (value: string, ...flags: string[]) => command(rig.natsUrl, ["redact", ...flags], `${value}\r\n`);
  const apply = async (n: string) => {
    const manifest = { ...rig.kind, projection: undefined, secret: undefined, metadata: { name: "db" }, spec: { n } };
    await rig.cluster.kubectl(["apply", "-f", "-"], JSON.stringify(manifest));
    await expect.poll(async () => (await rig.kube.get(ConfigMap, "copy"))?.data?.url).toContain(n);
    await rig.converged(ConfigMap);
    return settled(rig);
  };
  async function filesWith(text: string) {
    const entries = await readdir(rig.nats.dataDirectory, { recursive: true, withFileTypes: true });
    const files = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
    const contents = await Promise.all(files.map((file) => readFile(file).catch(() => Buffer.alloc(0))));
    return [
      ...new Set(files.filter((_, index) => contents[index]!.includes(text)).map((file) => file.split("/").at(-3))),
    ].sort();
  }

  const leaked = await apply(`${password} ${token}`);
  const appliedHash = Object.values((await rig.kube.get(ConfigMap, "copy"))!.metadata.annotations!)[0]!;
  expect(await redact(password)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/still in .*Thing default\/db \(.*spec\.n/),
  });
  await apply("clean");
  const letters = new DeadLetters(rig.bus, "gone");
  await letters.add("mail", { id: "1", data: { object: { spec: { n: password } } } } as never, "refused");
  const { anchor } = await check(rig);
  const history = await openHistory(rig.bus, "read");
  const original = (await readAll(history)).find(({ data }) => textOf(data).includes("hunter2"))!;
  expect((await redact(password, "--dry-run")).stdout).toMatch(/ConfigMap default\/copy[^]*runs of test\/copy/);
  expect(await filesWith("hunter2")).toEqual([
    "KV_watchbill-test",
    "WATCHBILL_DEAD_gone",
    "WATCHBILL_EVENTS",
    "WATCHBILL_HISTORY",
    "WATCHBILL_STATE",
  ]);

  const done = await redact(password, "--reason", "ticket 12");
  expect(done).toMatchObject({ code: 0, stderr: expect.stringMatching(/^(Searched \d+%\n)*$/) });
  expect(done.stdout + runtime.lines.filter((line) => !line.includes("run failed")).join()).not.toContain("hunter2");
  const plainHash = createHash("sha256").update(original.data).digest("hex");
  for (const trace of [
    "hunter2",
    btoa(`x${password}`).slice(2, 12),
    appliedHash,
    plainHash,
    original.header("Watchbill-Salt")!,
  ]) {
    expect(await filesWith(trace), trace).toEqual([]);
  }
  expect(await letters.counts()).toEqual(new Map([["mail", 1]]));
  // The same records again, whose stand-ins are now the newest on their subjects.
  expect(await redact(token)).toMatchObject({ code: 0 });
  expect(await filesWith(token)).toEqual([]);
  expect(await redact(token)).toMatchObject({ code: 1, stdout: expect.stringContaining("in no record") });

  const verified = await command(rig.natsUrl, ["verify", "--anchor", anchor!]);
  expect(verified).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/erased a value from \d+ records: ticket 12/),
  });
  expect(verified.stdout).toMatch(new RegExp(`could be anything: .*\\b${original.sequence}\\b`));
  const mark = "<redacted by watchbill>";
  await apply("later");
  expect(await story(rig, "db")).toEqual([
    `created spec.n=${mark} ${mark}`,
    "updated spec.n=clean",
    "redaction",
    "redaction",
    "updated spec.n=later",
  ]);
  expect(await stateAt(rig, leaked, ["db"])).toBe(`db=${mark} ${mark}`);
  const exported = (await command(rig.natsUrl, ["export"])).stdout;
  expect(exported.indexOf(`"n":"${mark}`)).toBeGreaterThan(0);
  expect(exported.indexOf(`"n":"${mark}`)).toBeLessThan(exported.indexOf('"n":"clean"'));
});

test("redact takes no value from its command line, and erases no name", async () => {
  const rig = await setUp();
  await rig.bridge(RECORDING);
  await rig.create("hunter2");
  await settled(rig);
  for (const [args, stdin, message] of [
    [["hunter2"], "", "shell's history"],
    [["--value=hunter2"], "", "shell's history"],
    [["--reason", "it was hunter2"], "hunter2", "must not hold the value"],
    [[], "hunter2", "part of a name"],
    [[], "true", "at least 6"],
  ] as const) {
    const { code, stdout, stderr } = await command(rig.natsUrl, ["redact", ...args], stdin);
    expect([code, stderr]).toEqual([1, expect.stringContaining(message)]);
    expect(stdout + stderr).not.toContain("hunter2");
  }
});

test("verify finds a removed record wherever it was and an altered one, and history reads past the hole", async () => {
  const rig = await setUp();
  const runtime = await rig.bridge(RECORDING);
  await rig.create("a", { n: 0 });
  for (let n = 1; n <= 4; n++) await rig.update("a", { n });
  await settled(rig);
  await runtime.stop();
  const history = await openHistory(rig.bus, "read");
  const records = await readAll(history);
  const [middle, last] = [records.at(-3)!, records.at(-1)!];
  const problems = async () => (await check(rig)).problems.map(({ type, from }) => `${type} ${from}`);
  expect(await problems()).toEqual([]);

  await history.remove(middle.sequence);
  const told = ["created spec.n=0", "updated spec.n=1", "gap missing", "updated spec.n=3", "updated spec.n=4"];
  expect(await story(rig, "a")).toEqual(told);
  const names = ["Watchbill-Source", "Watchbill-Trail", "Watchbill-Salt", "Watchbill-Chain"];
  const headers = Object.fromEntries(names.map((name) => [name, last.header(name)!]));
  const forged = await history.publish(history.keyOf(last), textOf(last.data).replace('"n":4', '"n":5'), headers);
  await history.remove(await history.put("note", "the newest"));
  await history.remove(1);
  expect(await problems()).toEqual([
    "removed 1",
    `removed ${middle.sequence}`,
    `altered ${forged}`,
    `removed ${forged + 1}`,
  ]);
  expect(await command(rig.natsUrl, ["verify"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("Not intact"),
  });
});

test("any time in a long history is found, in few reads, across a restart of the audit role", async () => {
  const rig = await setUp();
  const startMs = Date.now() - 1_000_000;
  for (const from of [0, 300]) {
    const audit = await startRoles(rig.servers, { roles: ["audit"] });
    const event = (n: number) => ({ time: new Date(startMs + n * 1000).toISOString(), n });
    await Promise.all(Array.from({ length: 300 }, (_, index) => rig.platform.events.put("note", event(from + index))));
    await copied(rig.bus);
    await audit.stop();
  }
  const requests = async () => ((await (await fetch(`${rig.nats.monitorUrl}/varz`)).json()) as any).in_msgs;
  const log = await queries.openLog(rig.bus);
  const times = [-1, 0, 7, 8, 63, 64, 65, 299, 300, 511, 512, 598, 599];
  const before = await requests();
  for (const n of times) {
    const found = await log.around("note", startMs + n * 1000 + 500);
    expect([found.before?.event<any>().n ?? -1, found.after?.event<any>().n ?? 600]).toEqual([n, n + 1]);
  }
  expect((await requests()) - before).toBeLessThan(times.length * 60);
});
