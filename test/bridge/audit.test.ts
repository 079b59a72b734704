import { createHash } from "node:crypto";
import { cp, rm } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { textOf } from "../../infra/nats/bus.ts";
import { openHistory, openPlatform } from "../../infra/nats/layout.ts";
import type { Stream } from "../../infra/nats/stream.ts";
import { reconciler } from "../../shared/index.ts";
import { readAll, readHistory } from "../support/streams.ts";
import { shareCluster, spawnRole, startRoles, type Rig } from "./rig.ts";

const setUp = shareCluster();
const AUDIT = { roles: ["audit"] } as const;

async function recordsOf({ natsUrl }: Rig) {
  return (await readHistory(natsUrl)).map((record) => ({
    subject: record.subject,
    source: record.header("Watchbill-Source"),
    trail: record.header("Watchbill-Trail"),
    salt: record.header("Watchbill-Salt"),
    link: record.header("Watchbill-Chain"),
    body: textOf(record.data),
  }));
}

/** Written from the format, not from the code that makes the chain. Gives -1 if it is whole. */
function firstBreak(records: Awaited<ReturnType<typeof recordsOf>>) {
  const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");
  return records.findIndex(
    ({ subject, source, trail, salt, link, body }, index) =>
      link !== sha256([records[index - 1]?.link ?? "", subject, source, trail, sha256(salt + body)].join("\n")),
  );
}

async function note(events: Stream, ...texts: string[]) {
  for (const text of texts) await events.put("note", text);
}

/** Each note's text, or what a gap says. */
function expectNotes(rig: Rig, expected: unknown[]) {
  const notes = async () => (await recordsOf(rig)).map(({ body }) => JSON.parse(body)).map((one) => one.data ?? one);
  return expect.poll(notes).toEqual(expected);
}

/** The audit role has copied these notes and stopped. */
async function setUpCopied(...texts: string[]) {
  const rig = await setUp();
  await note(rig.platform.events, ...texts);
  const audit = await startRoles(rig.servers, AUDIT);
  await expectNotes(rig, texts);
  await audit.stop();
  return rig;
}

test("every event and run is recorded once and in order across kill -9, and work goes on with no audit role", async () => {
  const rig = await setUp();
  let reached = 0;
  const count = reconciler({ for: rig.kind, reconcile: ({ spec }) => void (reached = spec.n) });
  const runtime = await startRoles(rig.servers, { roles: ["bridge", "dispatcher"], functions: { count } });
  await rig.create("a", { n: 1 });
  await expect.poll(() => reached).toBe(1);
  let stopped = false;
  const changing = (async () => {
    for (let n = 2; !stopped; n++) await rig.update("a", { n });
  })();
  onTestFinished(() => ((stopped = true), changing));

  const history = await openHistory(rig.bus, "create");
  const end = async () => (await history.info()).state.last_seq;
  for (let round = 0; round < 2; round++) {
    const before = await end();
    const audit = spawnRole(rig.servers, "audit");
    await expect.poll(end, { interval: 2 }).toBeGreaterThan(before + 20);
    await audit.kill();
    await expect.poll(() => reached).toBeGreaterThan(reached + 10);
  }
  stopped = true;
  await changing;
  await runtime.stop();
  spawnRole(rig.servers, "audit");
  await expect.poll(end).toBeGreaterThanOrEqual((await rig.platform.events.info()).state.last_seq);

  const records = await recordsOf(rig);
  const events = await readAll(rig.platform.events);
  expect(records.map(({ subject, body }) => [subject, body])).toEqual(
    events.map(({ subject, data }) => [subject.replace("events", "history"), textOf(data)]),
  );
  expect(new Set(records.map(({ subject }) => subject.split(".")[2]))).toEqual(new Set(["list", "object", "run"]));
  expect(firstBreak(records)).toBe(-1);
});

test("a record that is altered or removed breaks the chain, and history cannot be purged", async () => {
  const rig = await setUpCopied("a", "b", "c");
  const records = await recordsOf(rig);
  expect(firstBreak(records)).toBe(-1);
  for (const field of ["body", "subject", "source", "trail", "salt"]) {
    expect(firstBreak(records.with(1, { ...records[1]!, [field]: "altered" }))).toBe(1);
  }

  const history = await openHistory(rig.bus, "read");
  await history.remove(2);
  expect(firstBreak(await recordsOf(rig))).toBe(1);
  await expect(history.purge(">")).rejects.toThrow("purge not permitted");
});

test("removing the last record does not stop the log, which copies that event again", async () => {
  const rig = await setUpCopied("a", "b");
  await (await openHistory(rig.bus, "read")).remove(2);
  await note(rig.platform.events, "c");
  await startRoles(rig.servers, AUDIT);

  await expectNotes(rig, ["a", "b", "c"]);
  expect(firstBreak(await recordsOf(rig))).toBe(-1);
});

test("events that expired before they were copied are marked as a gap", async () => {
  const rig = await setUpCopied("a");
  const { events } = rig.platform;
  await note(events, "lost", "lost too");
  await events.purge(">");
  await note(events, "b");
  const audit = await startRoles(rig.servers, AUDIT);

  await expectNotes(rig, ["a", { reason: "events expired before they were copied", missed: 2 }, "b"]);
  expect(firstBreak(await recordsOf(rig))).toBe(-1);
  expect((await audit.telemetry.metrics.historyGaps.get()).values).toMatchObject([{ value: 1 }]);
});

test("a feed that was replaced is marked as a gap, and copied from its start", async () => {
  const rig = await setUpCopied("a");
  await rig.bus.api("STREAM.DELETE.WATCHBILL_EVENTS");
  await note((await openPlatform(rig.bus, "create")).events, "b", "c");
  await startRoles(rig.servers, AUDIT);

  await expectNotes(rig, ["a", { reason: "the event feed was replaced" }, "b", "c"]);
});

test.for([[["x"]], [["x", "y", "z"]]])(
  "a feed that was rewound by two and then got %j is marked as a gap, and those are copied",
  async ([fresh]) => {
    const rig = await setUp();
    const { events } = rig.platform;
    await note(events, "a");
    await rig.nats.stop();
    const folder = join(rig.nats.dataDirectory, "jetstream/$G/streams", events.name);
    const copy = join(rig.directory, "copy");
    const restart = async () => {
      await rig.nats.start();
      await expect.poll(() => events.info()).toBeDefined();
    };
    await cp(folder, copy, { recursive: true });
    await restart();
    await note(events, "b", "c");
    const audit = await startRoles(rig.servers, AUDIT);
    await expectNotes(rig, ["a", "b", "c"]);
    await audit.stop();

    await rig.nats.stop();
    await rm(folder, { recursive: true });
    await cp(copy, folder, { recursive: true });
    await restart();
    await note(events, ...fresh!);
    await startRoles(rig.servers, AUDIT);
    await expectNotes(rig, ["a", "b", "c", { reason: "the event feed was rewound" }, ...fresh!]);
  },
);

test("retention is bounded by default, and each option changes its own limit for good", async () => {
  const rig = await setUpCopied("a");
  const limits = async () => (await (await openHistory(rig.bus, "read")).info()).config;
  const DAY_NS = 86_400e9;
  expect(await limits()).toMatchObject({ max_age: 30 * DAY_NS, max_bytes: 2 ** 31 });

  await (await spawnRole(rig.servers, "audit", "--history-max-age", "90d").ready()).stop();
  expect(await limits()).toMatchObject({ max_age: 90 * DAY_NS, max_bytes: 2 ** 31 });
  await (await startRoles(rig.servers, { ...AUDIT, history: { maxBytes: 4096 } })).ready();
  expect(await limits()).toMatchObject({ max_age: 90 * DAY_NS, max_bytes: 4096 });

  await note(rig.platform.events, ...Array.from({ length: 50 }, (_, index) => `note ${index}`));
  await expect.poll(async () => (await recordsOf(rig)).at(-1)?.body).toBe('"note 49"');
  expect((await recordsOf(rig)).length).toBeLessThan(25);
});

test("records that have aged out are not copied again after a restart", async () => {
  const rig = await setUpCopied("a", "b");
  const history = await openHistory(rig.bus, "read", { maxAgeMs: 3000 });
  await expectNotes(rig, []);
  await startRoles(rig.servers, AUDIT).then((audit) => audit.ready());
  await note(rig.platform.events, "c");

  await expectNotes(rig, ["c"]);
  expect((await history.info()).state.last_seq).toBe(3);
});
