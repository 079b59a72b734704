import { once } from "node:events";
import { createInterface } from "node:readline";
import { CloudEvent } from "cloudevents";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import * as queries from "../../infra/history/index.ts";
import { Bus } from "../../infra/nats/bus.ts";
import { ConfigMap, reconciler, Secret, validator } from "../../shared/index.ts";
import { cluster, kube, startWebhook, useCluster } from "../admission/world.ts";
import { Widget } from "../support/kube.ts";
import { startRuntime, type TestRuntime } from "../support/runtime.ts";
import { brief, command, copied, startCommand } from "./world.ts";

useCluster();
let runtime: TestRuntime;
let bus: Bus;
const { signal } = new AbortController();
const flaky = new Map<string, number>();

beforeAll(async () => {
  const widget = reconciler({
    for: Widget,
    owns: [ConfigMap],
    reads: [Secret],
    async reconcile({ metadata: { name, generation }, spec: { message } }, ctx) {
      if (message === "fail") throw new Error("the registry said \x1b[2Jno");
      if (message === "flaky" && flaky.set(name, (flaky.get(name) ?? 0) + 1).get(name)! < 3) throw new Error("not yet");
      if (message === "drop") return void (await ctx.delete(ConfigMap, (await ctx.get(ConfigMap, `${name}-config`))!));
      await ctx.apply(ConfigMap, { metadata: { name: `${name}-config` }, data: { message } });
      await ctx.setStatus({ observedGeneration: generation });
    },
  });
  runtime = await (await startRuntime(cluster, { name: "shop", functions: { widget } })).ready();
  bus = await Bus.connect(cluster.natsUrl);
});
afterAll(async () => {
  await runtime?.stop();
  await bus?.close();
});

const run = (line: string) => command(cluster.natsUrl, line.split(" "));
const json = async (line: string) => JSON.parse((await run(`${line} -o json`)).stdout);

async function entriesOf(kind: string, name: string, namespace = "default") {
  const log = await queries.openLog(bus);
  const id = queries.objectIdOf(await queries.resolveKind(log, kind), { namespace, name });
  return ((await queries.timeline(log, id))?.entries ?? []) as queries.VersionEntry[];
}

/** Waits until the object's last recorded change is this one. */
async function recorded(kind: string, name: string, last: string, namespace?: string) {
  await expect.poll(async () => (await entriesOf(kind, name, namespace)).map(brief).at(-1)).toBe(last);
  return entriesOf(kind, name, namespace);
}

/** The steps that `why` prints, without times and details. */
async function steps(object: string) {
  const lines = (await run(`why ${object}`)).stdout.split("\n");
  return lines.flatMap((line) => /^\d+\. \S+ {2}(.*)/.exec(line)?.[1] ?? []);
}

test("the user is named only where a verdict matches that very change", async () => {
  await startWebhook({
    judge: validator({
      for: ConfigMap,
      operations: ["CREATE", "UPDATE", "DELETE"],
      selector: "judged",
      validate: () => {},
    }),
  });
  await cluster.kubectl([
    "create",
    "clusterrolebinding",
    "all",
    "--clusterrole=cluster-admin",
    "--user=alice",
    "--user=bob",
  ]);
  const patch = (user: string, n: string, ...flags: string[]) =>
    cluster.kubectl(["patch", "cm", "judged", `--as=${user}`, "-p", JSON.stringify({ data: { n } }), ...flags]);
  await kube.create(ConfigMap, "judged", { metadata: { labels: { judged: "yes" } }, data: { n: "1" } });
  await patch("bob", "9", "--dry-run=server");
  await patch("alice", "2");
  // Bob's write is allowed but changes nothing, so two users were allowed to replace the same version.
  await patch("bob", "2");
  await patch("alice", "3");
  await cluster.kubectl(["delete", "cm", "judged", "--as=bob"]);

  const users = async () => (await entriesOf("cm", "judged")).map(({ writer }) => writer.user);
  await expect.poll(users).toEqual(["admin", "alice", undefined, "bob"]);
  expect((await run("history cm/judged")).stdout).toContain("updated by alice (kubectl-patch)");
});

describe.concurrent("on a live service", () => {
  test("history shows each version with its differences and writer, through deletion and recreation", async () => {
    await kube.create(ConfigMap, "notes", { data: { mode: "fast", file: "a\nb\nc\nd\ne\n" } });
    await cluster.kubectl(["patch", "cm", "notes", "-p", '{"data":{"mode":"slow","file":"a\\nb\\nX\\nd\\ne\\n"}}']);
    await kube.delete(ConfigMap, "notes");
    await kube.create(ConfigMap, "notes", { data: { mode: "new" } });
    const entries = await recorded("cm", "notes", "created data.mode=new");

    expect((await run("history cm notes")).stdout.replace(/^\S+Z {2}/gm, "")).toMatchInlineSnapshot(`
      "created by test
          + data.file:
              + a
              + b
              + c
              + d
              + e
          + data.mode: "fast"
      updated by kubectl-patch
          ~ data.file:
                b
              - c
              + X
                d
          ~ data.mode: "fast" → "slow"
      deleted by an unknown writer
      created by test
          + data.mode: "new"
      "
    `);
    const middle = await json(`history configmaps/notes --since ${entries[1]!.time} --until ${entries[1]!.time}`);
    expect(middle).toContainEqual(JSON.parse(JSON.stringify(entries[1])));
    expect(middle.map(brief)).not.toContain("created data.mode=new");
    expect((await json("history ConfigMap/notes --tail 2")).map(brief)).toEqual(["deleted", "created data.mode=new"]);
  });

  test("history covers a namespace, and follows it with nothing lost or repeated", async () => {
    await cluster.kubectl(["create", "namespace", "live"]);
    const key = { namespace: "live", name: "counter" };
    await kube.create(ConfigMap, key, { data: { n: "0" } });
    await recorded("cm", "counter", "created data.n=0", "live");
    const child = startCommand(cluster.natsUrl, "history -n live -f -o json".split(" "));
    const seen: string[] = [];
    createInterface(child.stdout).on("line", (line) => seen.push(brief(JSON.parse(line))));
    let n = 0;
    for (let after = 3; after > 0; after -= seen.length > 0 ? 1 : 0) {
      await kube.patch(ConfigMap, key, { data: { n: String(++n) } });
      await new Promise((resolve) => setTimeout(resolve, 30));
    }
    const all = ["created data.n=0", ...Array.from({ length: n }, (_, index) => `updated data.n=${index + 1}`)];
    await expect.poll(() => seen).toEqual(all);
    child.kill("SIGINT");
    expect(await once(child, "exit")).toEqual([0, null]);
    expect((await json("history cm -n live --tail 2")).map(brief)).toEqual(all.slice(-2));
  });

  test("get prints what kubectl can apply again, over a changed object and in place of a deleted one", async () => {
    await cluster.kubectl(["create", "namespace", "past"]);
    const key = (name: string) => ({ namespace: "past", name });
    const odd = [
      "on",
      "No",
      "~",
      "1e3",
      "0o17",
      "1_000",
      "12:30",
      "2001-01-01",
      "=",
      "<<",
      " a\n b",
      "a\r\nb",
      "\x1b[2J\u009b\u202e",
      "a\n\n",
      "\ta\nb",
    ];
    const data = { ...Object.fromEntries(odd.map((value, index) => [`k${index}`, value])), yes: "y", "010": "x" };
    for (const name of ["changed", "deleted"]) await kube.create(ConfigMap, key(name), { data });
    await kube.create(ConfigMap, key("marker"));
    const [{ time }] = (await recorded("cm", "marker", "created", "past")) as [queries.VersionEntry];
    await kube.patch(ConfigMap, key("changed"), { data: { k0: "other" } });
    await kube.delete(ConfigMap, key("deleted"));
    await kube.create(ConfigMap, key("later"));
    await recorded("cm", "later", "created", "past");

    expect((await run(`get cm/deleted -n past --at now`)).stderr).toMatch(/did not exist at .*; it was deleted at/);
    const { stdout, stderr } = await run(`get cm -n past --at ${time}`);
    expect(stderr).toBe("");
    expect(stdout).not.toMatch(/later|resourceVersion|managedFields/);
    for (const output of [
      stdout,
      (await run("history -n past")).stdout,
      (await run("history -n past -o json")).stdout,
    ]) {
      expect(output.replace(/[\n\t]/g, "")).not.toMatch(/[\p{Cc}\u202e]/u);
    }
    await cluster.kubectl(["apply", "-f", "-"], stdout);
    for (const name of ["changed", "deleted"]) expect((await kube.get(ConfigMap, key(name)))!.data).toEqual(data);
  });

  test("a Secret's data is in no output, and what is left of it cannot be applied", async () => {
    const manifest = { apiVersion: "v1", kind: "Secret", metadata: { name: "key" }, stringData: { a: "open-sesame" } };
    await cluster.kubectl(["apply", "-f", "-"], JSON.stringify(manifest));
    await recorded("secret", "key", "created");
    const got = await run("get secret/key --at now");
    expect(got.stderr).toContain("only its metadata is recorded");
    await expect(cluster.kubectl(["apply", "-f", "-"], got.stdout)).rejects.toThrow("metadata.labels: Invalid value");
    const all = got.stdout + (await run("history secret/key -o json")).stdout + (await run("export")).stdout;
    for (const form of ["open-sesame", btoa("open-sesame")]) expect(all).not.toContain(form);
  });

  test("why leads from the outside change, through retries, to the write or the deletion", async () => {
    await kube.create(Widget, "lamp", { spec: { message: "hello" } });
    await recorded("widget", "lamp", "updated status.observedGeneration=1");
    await kube.patch(Widget, "lamp", { spec: { message: "flaky" } });
    await recorded("widget", "lamp", "updated status.observedGeneration=2");
    const cause = ["Widget default/lamp updated by test", "shop/widget ran for default/lamp, enqueued by step 1"];
    await expect
      .poll(() => steps("cm/lamp-config"))
      .toEqual([...cause, "ConfigMap default/lamp-config updated by watchbill/shop/widget in step 2"]);
    const graph: queries.CauseGraph = await json("why widget/lamp");
    expect(graph.nodes.find(({ type }) => type === "run")).toMatchObject({ attempts: 3 });
    expect(graph.edges.map(({ type }) => type)).toEqual(["wrote", "enqueued"]);
    expect(graph.keys).toMatchObject([{ function: "widget", failures: 0 }]);

    await kube.patch(Widget, "lamp", { spec: { message: "drop" } });
    await expect
      .poll(() => steps("cm/lamp-config"))
      .toEqual([...cause, "ConfigMap default/lamp-config deleted by watchbill/shop/widget in step 2"]);
  });

  test("why gives a failing key's error and next retry, but not for another kind's object of that name", async () => {
    await kube.create(Widget, "broken", { spec: { message: "fail" } });
    await kube.create(ConfigMap, "broken");
    await recorded("cm", "broken", "created");
    await expect
      .poll(async () => (await run("why widget/broken")).stdout)
      .toMatch(/shop\/widget is failing on it: \d+ failures in a row\. Next retry: 2.*\n.*the registry said {2}\[2Jno/);
    expect((await json("why cm/broken")).keys).toEqual([]);
  });

  test("a run's reads can be found again, and objects by a part of their name", async () => {
    const made = await kube.create(Widget, "desk.light", { spec: { message: "a" } });
    await recorded("widget", "desk.light", "updated status.observedGeneration=1");
    const runs = async () => {
      const all: queries.Run[] = [];
      for await (const some of queries.runsOf(await queries.openLog(bus), { function: "widget" }, {}, signal))
        all.push(...some);
      return all.filter(({ key }) => key.name === "desk.light");
    };
    await expect.poll(runs).not.toEqual([]);
    const { object, ...version } = (await runs())[0]!.reads[0] as any;
    const log = await queries.openLog(bus);
    expect(await queries.findVersion(log, object, version)).toEqual({ object: made });
    const found = await queries.searchObjects(log, "desk.light");
    expect(found.map(({ kind, key }) => `${kind} ${key.name}`)).toEqual([
      "Widget desk.light",
      "ConfigMap desk.light-config",
    ]);
  });

  test("export writes valid CloudEvents, and verify passes with its own anchor only", async () => {
    await copied(bus);
    const { stdout, stderr } = await run("export");
    const lines = stdout.trimEnd().split("\n");
    for (const line of lines) expect(new CloudEvent(JSON.parse(line)).validate()).toBe(true);
    expect(stderr).toContain(`Exported ${lines.length} records.`);

    const { anchor, intact } = await json("verify");
    expect(intact).toBe(true);
    expect(await run(`verify --anchor ${anchor}`)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("cannot prove"),
    });
    expect(await run(`verify --anchor 1:${"0".repeat(64)}`)).toMatchObject({ code: 1 });
  });

  test.for([
    ["history cm/nothing", "ConfigMap default/nothing is not in the audit log"],
    ["why cm/judged -n other", "there is one with -n default"],
    ["get pods --at 1s", 'no kind "pods"'],
    ["get cm --at yesterday", '--at "yesterday" is no time'],
    ["get cm --at 2020-01-01", "is before ConfigMap/v1 was first recorded"],
    ["get cm --at 2999-01-01", "is in the future"],
    ["history --since 1m --until 2m", "--since is later than --until"],
    ["why cm/a/b", "name an object as KIND/NAME"],
  ])("%s is refused clearly", async ([line, message]) => {
    expect(await run(line!)).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(message!) });
  });
});
