import { createSocket } from "node:dgram";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { Tenant, TenantResourceQuota } from "../../functions/tenancy/kinds.ts";
import type { Report } from "../../infra/replay/replay.ts";
import { Secret, Service } from "../../shared/index.ts";
import { runCommand } from "../cli/command.ts";
import { startTestCluster, type TestCluster } from "../support/cluster.ts";
import { connectKube } from "../support/kube.ts";
import { spawnReplica, watchbill, writeProject } from "../support/replica.ts";
import { readHistory, readRuns } from "../support/streams.ts";
import { Caller, caller, Census, census, filesWith, Site, site, Timer, timer, Vault } from "./project.ts";

const PASSWORD = "correct-horse-battery";
let cluster: TestCluster;
let contacts = 0;
const web = createServer((_, response) => response.end("hello")).on("connection", () => contacts++);
const udp = createSocket("udp4").on("message", () => contacts++);

const until = (isSo: () => Promise<boolean>) => vi.waitUntil(isSo, { timeout: 20_000, interval: 20 });

function project(changed: Record<string, string> = {}) {
  const files = filesWith(changed);
  return writeProject(cluster.directory, {
    ...files,
    "serverless.yml": `${files["serverless.yml"]}packs:\n  tenancy: {}\n`,
  });
}

async function replay(name: string, changed: Record<string, string> = {}, ...flags: string[]) {
  const args = ["replay", name, "--since", "1h", "--config", await project(changed), ...flags];
  return runCommand(cluster.directory, args, { NATS_URL: cluster.natsUrl });
}

async function report(name: string, changed: Record<string, string> = {}) {
  const { code, stdout, stderr } = await replay(name, changed, "-o", "json");
  expect(stderr).toBe("");
  return { code, ...(JSON.parse(stdout) as Report) };
}

/** Records some runs, and then stops the API server: a replay must neither need it nor reach it. */
beforeAll(async () => {
  cluster = await startTestCluster();
  await Promise.all([once(web.listen(0, "127.0.0.1"), "listening"), once(udp.bind(0, "127.0.0.1"), "listening")]);
  const [kube, config] = await Promise.all([connectKube(cluster.kubeconfig), project()]);
  await Promise.all([
    ...[Site, Census, Caller, Vault, Timer].map((kind) => kube.define(kind)),
    watchbill(cluster, "install", "--config", config),
  ]);
  const replica = await spawnReplica(cluster, config).ready();
  async function set(kind, name, spec) {
    const write = (await kube.get(kind, name)) ? kube.patch : kube.create;
    const { metadata } = await write(kind, name, { spec });
    const seen = async () => {
      const { status } = (await kube.get(kind, name)) as any;
      return status?.seen ?? status?.observedGeneration;
    };
    await until(async () => (await seen()) === metadata.generation);
  }

  await set(Timer, "egg", {});
  await set(Site, "shop", { title: "Shop", pages: ["home", "cart"] });
  await set(Site, "blog", { title: "Blog", pages: ["home", "Not_A_Name"] });
  await set(Census, "all", { year: 1 });
  await set(Site, "shop", { title: "Store", pages: ["home"] });
  await kube.delete(Site, "blog");
  await until(async () => !(await kube.get(Site, "blog")));
  await set(Census, "all", { year: 2 });
  await set(Site, "shop", { title: "Market" });
  await set(Caller, "ping", { url: `http://127.0.0.1:${(web.address() as any).port}/` });
  await kube.create(Secret, "locked", { stringData: { password: PASSWORD } });
  await kube.create(Service, "unwatched", { spec: { clusterIP: "None" } });
  await set(Vault, "locked", { secret: true });
  await set(Vault, "unwatched", {});
  const contact = { email: "owner@example.org" };
  await set(Tenant, "lab", { fullname: "Lab", shortname: "lab", url: "", contact, enabled: true });
  await set(TenantResourceQuota, "lab", { claim: { initial: { resourcelist: { cpu: 4 } } } });
  await set(Tenant, "lab", { contact: { email: "heir@example.org" } });
  await set(Tenant, "lab", { enabled: false });

  const lastIsLogged = async () => {
    const runs = await readRuns(cluster.natsUrl, "shop");
    const isThere = runs.some(({ writes }) => JSON.stringify(writes).includes('"Disabled"'));
    return isThere && (await readHistory(cluster.natsUrl, "run.>")).length >= runs.length;
  };
  await until(lastIsLogged);
  await Promise.all([replica.stop(), kube.close()]);
  await cluster.apiServer.stop();
  contacts = 0;
});

afterAll(async () => {
  web.close();
  udp.close();
  await cluster?.stop();
});

test.concurrent("code that behaves the same replays the same: applies, refusals, pruning and finalizers", async () => {
  const { code, stdout } = await replay("site", { site: site("pages = [...pages].reverse();") });
  expect(stdout).toMatch(/^Replayed (\d+) runs of shop\/site: \1 same, 0 different, 0 inconclusive.\n$/);
  expect(code).toBe(0);
});

test.concurrent("the tenancy pack replays the same", async () => {
  const { code, runs, findings } = await report("tenant");
  // A run that lists live is reported as unfaithful, even where it comes out the same.
  expect({ code, others: findings.filter(({ verdict }) => verdict !== "same") }).toEqual({ code: 0, others: [] });
  expect(runs).toBeGreaterThanOrEqual(3);
});

test.concurrent("changed, new and dropped writes and a new error are shown, and fail the command", async () => {
  const step = `
    if (spec.title === "Market") throw new Error("no \\u001b[31mmarkets");
    if (spec.title === "Shop") [pages, data] = [["home", "help"], { title: "SHOP" }];`;
  const { code, stdout } = await replay("site", { site: site(step) });
  expect(stdout).toContain('  ~ create ConfigMap default/shop-home\n      ~ data.title: "Shop" → "SHOP"\n');
  expect(stdout).toContain("  + create ConfigMap default/shop-help (new)\n");
  expect(stdout).toContain("  - create ConfigMap default/shop-cart (no longer made)\n");
  expect(stdout).toContain("      was: done\n      now: error: no  [31mmarkets\n");
  expect(stdout).toMatch(/ 2 different, 0 inconclusive.\n$/);
  expect(code).toBe(2);
});

test.concurrent(
  "lists, look-ups and reads show the state of the time, also to code that did not make them",
  async () => {
    const step = `status.page = (await ctx.get(ConfigMap, "shop-home")).data.title;`;
    const { code, findings } = await report("census", { census: census(step) });
    expect(findings.map(({ verdict, differences, doubts }) => [verdict, differences, doubts])).toMatchObject(
      ["Shop", "Store"].map((to) => ["different", [{ type: "changed", fields: [{ path: "status.page", to }] }], []]),
    );
    expect(code).toBe(2);
  },
);

test.concurrent("the clock is set back and reported, and excuses no difference", async () => {
  const { code, findings } = await report("timer", { timer: timer(2) });
  expect(findings).toMatchObject([
    { verdict: "different", differences: [{ type: "ending" }], doubts: [{ reason: "clock" }] },
  ]);
  const [{ recorded, replayed }] = findings[0]!.differences as any;
  expect(Math.abs(replayed.requeueAfter - recorded.requeueAfter - 3_600_000)).toBeLessThan(1000);
  expect(code).toBe(2);
});

test.concurrent("runs that read secret data or an unwatched kind are inconclusive, and say why", async () => {
  const { code, stdout } = await replay("vault");
  expect(stdout).toContain("2 runs could not be replayed faithfully:");
  expect(stdout).toMatch(/redacted +1 +default\/locked +the secret fields of Secret\/v1 are not recorded/);
  expect(stdout).toMatch(/live-read +1 +default\/unwatched +a version of Service\/v1/);
  expect(code).toBe(3);
});

test.concurrent("no call leaves a replay, from a run or while its code loads", async () => {
  const marker = join(cluster.directory, "marker");
  const [{ port }, { port: udpPort }] = [web.address(), udp.address()] as any;
  const imports = `
    import { execFileSync, spawn } from "node:child_process";
    import { randomUUID } from "node:crypto";
    import { createSocket } from "node:dgram";
    import { Resolver } from "node:dns/promises";
    import { writeFileSync } from "node:fs";
    import { get } from "node:http";
    import { connect as http2 } from "node:http2";
    import { connect } from "node:net";
    import { connect as tls } from "node:tls";
    import { Worker } from "node:worker_threads";
    const url = "http://127.0.0.1:${port}/", marker = ${JSON.stringify(marker)};
    const resolver = new Resolver({ timeout: 100, tries: 1 });
    resolver.setServers(["127.0.0.1:${udpPort}"]);
    const attempts = [
      () => fetch(url), () => get(url), () => http2(url),
      () => connect(${port}, "127.0.0.1"), () => tls(${port}, "127.0.0.1"),
      () => createSocket("udp4").send("x", ${udpPort}, "127.0.0.1"), () => resolver.resolve4("shop.test"),
      () => execFileSync("touch", [marker]), () => spawn("touch", [marker]), () => writeFileSync(marker, ""),
      () => new Worker("", { eval: true }),
    ];
    const passed = async () =>
      (await Promise.allSettled(attempts.map(async (attempt) => void (await attempt()))))
        .flatMap(({ status }, at) => (status === "fulfilled" ? String(attempts[at]) : []));
    const early = await passed();`;
  const step = `randomUUID(); await ctx.setStatus({ passed: [...early, ...(await passed())] });`;
  const { code, findings } = await report("caller", { caller: caller(imports, step) });
  expect(findings[0]?.differences[0]).toMatchObject({
    fields: expect.arrayContaining([{ path: "status.passed", to: [] }]),
  });
  expect(findings[0]?.doubts.map(({ reason, detail }) => `${reason}: ${detail}`).sort()).toEqual([
    "outside-call: the function looks up a name in DNS",
    "outside-call: the function makes an HTTP request",
    "outside-call: the function opens a network connection",
    "outside-call: the function starts a process",
    "outside-call: the function starts a thread",
    "outside-call: the function uses UDP",
    "random: the function draws random values",
  ]);
  expect({ code, contacts, marked: existsSync(marker) }).toEqual({ code: 3, contacts: 0, marked: false });
});

test.concurrent.for([
  { name: "sight", flags: [], message: 'there is no function "sight"; the reconcilers of shop are: ' },
  { name: "site", flags: ["--since", "yesterday"], message: '"yesterday" is no time' },
  { name: "site", flags: ["-n", "elsewhere"], message: "shop/site has no runs in the namespace elsewhere" },
  { name: "timer", flags: [], message: "the function ended its process (7), at or near the run for default/egg" },
])("an error: $message", async ({ name, flags, message }) => {
  const { code, stderr } = await replay(name, { timer: timer(1, "process.exit(7);") }, ...flags);
  expect(stderr).toContain(message);
  expect(code).toBe(1);
});
