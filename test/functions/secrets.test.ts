import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ConfigMap, reconciler, Secret, TerminalError } from "../../shared/index.ts";
import { readHistory } from "../support/streams.ts";
import { anyKind, puppet, useWorld } from "./world.ts";

const Keeper = anyKind("Keeper");
const Leaker = anyKind("Leaker");
const Database = anyKind("Database", ["spec.password", "spec.users.*.token"]);
const Vault = anyKind("Vault", ["spec.key"]);
const { reconcile, act } = puppet(Keeper);
const PASSWORD = "zq9-Xv7!kLw2-pT4";

const functions = {
  keeper: reconciler({ for: Keeper, owns: [Secret], writes: [Database, ConfigMap], reconcile }),
  careful: reconciler({ for: Keeper, reads: [{ kind: Vault, live: true }], reconcile() {} }),
  unaware: reconciler({ for: anyKind("Vault"), reconcile() {} }),
  leaker: reconciler({
    for: Leaker,
    reads: [Secret],
    async reconcile({ spec }, ctx) {
      const { data } = (await ctx.get(Secret, "source", { live: true }))!;
      const password = atob(data!.password);
      ctx.log.info(`using ${password}`, {
        data,
        nested: [{ url: `https://app:${password}@db` }],
        error: new Error(password),
      });
      await ctx.event("Warning", "Refused", `refused ${password}`);
      try {
        if (spec.how === "parse") JSON.parse(password);
      } catch (error) {
        throw new TerminalError((error as Error).message);
      }
      throw new TerminalError(`login with ${password} (${data!.password}) failed`);
    },
  }),
};
const world = useWorld({ functions }, { namespaced: [Keeper, Leaker, Database, Vault] });

/** Everything that NATS has on disk, and every log line. */
async function everythingKept() {
  const entries = await readdir(world.cluster.nats.dataDirectory, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  const texts = await Promise.all(files.map((file) => readFile(file, "latin1").catch(() => "")));
  return texts.join() + world.runtime.lines.join();
}

test("a cached Secret has no data, and a live one has", async () => {
  await world.kube.create(Secret, "source", { stringData: { password: PASSWORD } });
  await expect.poll(() => act(world.kube, "reader", (ctx) => ctx.get(Secret, "source"))).toBeDefined();
  const [live, cached, listed] = await act(world.kube, "reader", async (ctx) => [
    await ctx.get(Secret, "source", { live: true }),
    await ctx.get(Secret, "source"),
    ...(await ctx.list(Secret)),
  ]);
  expect(live?.data).toEqual({ password: btoa(PASSWORD) });
  expect([cached?.data, listed?.data]).toEqual([undefined, undefined]);
});

test("a redacted object is never written back", async () => {
  const spec = { password: PASSWORD, users: [{ name: "a", token: PASSWORD }] };
  const stored = await world.kube.create(Database, "db", { spec });
  await expect.poll(() => act(world.kube, "writer", (ctx) => ctx.get(Database, "db"))).toBeDefined();
  const attempts = await act(world.kube, "writer", async (ctx) => {
    const [database, secret] = [(await ctx.get(Database, "db"))!, (await ctx.get(Secret, "source"))!];
    return Promise.allSettled([
      ctx.apply(Database, database, { adopt: "unowned" }),
      ctx.patch(Database, database, { spec: { users: [...database.spec.users, { name: "b" }] } }),
      ctx.apply(Secret, { ...secret, metadata: { ...secret.metadata, name: "copy" } }),
      ctx.apply(Secret, { metadata: { name: "login" }, stringData: { url: `db://a:${database.spec.password}@db` } }),
    ]);
  });
  expect(attempts).toMatchObject(Array(4).fill({ reason: { message: expect.stringContaining("redacted data") } }));
  expect(await world.kube.get(Database, "db")).toEqual(stored);
});

test("secret data stays out of NATS and the log, whether it is written, thrown, logged or refused", async () => {
  await world.kube.create(Vault, "vault", { spec: { key: PASSWORD } });
  await world.settlesAt("unaware", "vault", 1);
  for (const how of ["throw", "parse"]) await world.kube.create(Leaker, how, { spec: { how } });
  await act(world.kube, "maker", async (ctx) => {
    await ctx.apply(Secret, { metadata: { name: "made" }, stringData: { password: PASSWORD } });
    await ctx.apply(Database, { metadata: { name: "made" }, spec: { password: PASSWORD } });
  });
  const [thrown] = await world.settlesAt("leaker", "throw", 1);
  await world.settlesAt("leaker", "parse", 1);
  expect(thrown.error).toBe("login with *** (***) failed");
  await expect.poll(() => readHistory(world.cluster.natsUrl, "run.test.keeper.default.maker")).toHaveLength(1);

  const kept = (await everythingKept()) + (await world.cluster.kubectl(["get", "events", "-o", "json"]));
  for (const marker of ["login with", "using ***", "refused ***", '"name":"made"'])
    expect(kept.includes(marker), marker).toBe(true);
  for (const form of [PASSWORD.slice(0, 8), PASSWORD.slice(-8), btoa(PASSWORD).slice(0, 12)])
    expect(kept.includes(form), form).toBe(false);
});
