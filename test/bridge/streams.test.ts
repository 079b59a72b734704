import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../infra/connect.ts";
import { choosePort } from "../../infra/local/ports.ts";
import { ensurePrograms } from "../../infra/local/programs.ts";
import { spawnTethered } from "../../infra/local/tether.ts";
import { Bus } from "../../infra/nats/bus.ts";
import { FormatError, openPlatform } from "../../infra/nats/layout.ts";
import { watchId, withKey } from "../../infra/nats/subjects.ts";
import { Store } from "../../infra/state/store.ts";
import { readAll } from "../support/streams.ts";
import { shareCluster, spawnRole, startRoles } from "./rig.ts";

const setUp = shareCluster();

const STRANGERS = [
  { whose: "a later format", description: '{"format":2}', message: "has format 2, and this version reads 1" },
  { whose: "another program", description: "orders", message: "was not made by Watchbill" },
];

async function setUpStranger(name: string, description: string) {
  const rig = await setUp();
  await rig.bus.api(`STREAM.DELETE.${name}`).catch(() => {});
  await rig.bus.api(`STREAM.CREATE.${name}`, { name, description, subjects: ["theirs"] });
  await rig.bus.publish("theirs", "keep this");
  const look = async () => {
    const { config, state, created } = await rig.bus.api<any>(`STREAM.INFO.${name}`);
    return { config, state, created };
  };
  return { rig, look, before: await look() };
}

test.for(STRANGERS)("a STATE of $whose is refused with the reason, and left untouched", async (stranger) => {
  const { rig, look, before } = await setUpStranger("WATCHBILL_STATE", stranger.description);
  const bridge = spawnRole(rig.servers, "bridge");
  expect(await bridge.exited).toBe(1);
  await expect.poll(() => bridge.lines.join("\n")).toContain(`WATCHBILL_STATE ${stranger.message}`);

  const errors: Error[] = [];
  const { informers, close } = await connect({ natsUrl: rig.natsUrl, onError: (error) => void errors.push(error) });
  onTestFinished(close);
  informers.informer(rig.kind);
  informers.start();
  await expect.poll(() => errors[0]).toBeInstanceOf(FormatError);
  expect(await look()).toEqual(before);
});

test.for(STRANGERS)("a HISTORY of $whose is reported and left untouched, while the bridge works", async (stranger) => {
  const { rig, look, before } = await setUpStranger("WATCHBILL_HISTORY", stranger.description);
  await rig.want();
  await rig.create("a");
  const runtime = await startRoles(rig.servers, { roles: ["bridge", "audit"], history: { maxAgeMs: 1000 } });

  await expect.poll(() => runtime.problems()).toEqual([expect.stringContaining(stranger.message)]);
  await rig.converged();
  expect(await look()).toEqual(before);
});

test("a get on a NATS that came back empty fails with the reason, instead of timing out", async () => {
  const { nats, bus, platform } = await setUp();
  await nats.stop();
  await rm(nats.dataDirectory, { recursive: true });
  await nats.start();
  await expect.poll(() => bus.api("INFO")).toBeDefined();
  await expect(platform.state.get("any")).rejects.toThrow("stream not found");
});

test("a NATS user who may only get messages can read objects by key", async () => {
  const rig = await setUp();
  const created = await rig.create("a");
  await (await rig.bridge()).stop();
  await rig.nats.stop();

  // The same data, under a server that has such a user.
  const config = join(rig.directory, "limited.conf");
  const publish = ["$JS.API.DIRECT.GET.WATCHBILL_STATE.>", "$JS.API.STREAM.INFO.*"];
  const users = [{ user: "reader", password: "p@ss", permissions: { publish, subscribe: ["_INBOX.>"] } }];
  const listen = `127.0.0.1:${await choosePort(rig.directory, "limited")}`;
  await writeFile(
    config,
    JSON.stringify({ listen, jetstream: { store_dir: rig.nats.dataDirectory }, authorization: { users } }, null, 2),
  );
  const logFile = join(rig.directory, "limited.log");
  const output = openSync(logFile, "w");
  const server = spawnTethered((await ensurePrograms(["nats-server"]))["nats-server"], ["--config", config], {
    output,
  });
  closeSync(output);
  onTestFinished(async () => void (server.kill() && (await once(server, "exit"))));
  await expect.poll(() => readFile(logFile, "utf8")).toContain("Server is ready");
  const bus = await Bus.connect(`nats://reader:p%40ss@${listen}`);
  onTestFinished(() => bus.close());

  const store = new Store((await openPlatform(bus, "read")).state, () => Promise.reject(new Error("no API access")));
  const { lineage } = (await store.checkpoint(rig.kind))!;
  const id = (name: string) => withKey(watchId(rig.kind), { namespace: "default", name });
  expect(await store.get(rig.kind, id("a"), lineage)).toEqual(created);
  expect(await store.get(rig.kind, id("absent"), lineage)).toBeUndefined();
  expect(await store.get(rig.kind, id("absent"), "an earlier lineage")).toBe("unsure");
  expect(await store.get(rig.kind, id("a"), lineage, 1_000_000)).toBe("unsure");
  expect(await readFile(logFile, "utf8")).not.toContain("Violation");

  readAll(store.stream).catch(() => {});
  await expect.poll(() => readFile(logFile, "utf8")).toContain("Publish Violation");
});
