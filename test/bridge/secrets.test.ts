import { expect, test } from "vitest";
import { textOf } from "../../infra/nats/bus.ts";
import { openHistory } from "../../infra/nats/layout.ts";
import { Stream, type StreamInfo } from "../../infra/nats/stream.ts";
import { ConfigMap, defineKind, metadataOf, Secret, type Kind } from "../../shared/index.ts";
import { readAll } from "../support/streams.ts";
import { shareCluster, type Rig } from "./rig.ts";

const setUp = shareCluster();
const ROLES = { roles: ["bridge", "audit"] } as const;
const SECRET = /hunter2|aHVudGVy/;

/** Applies with kubectl, which copies the manifest into an annotation, and adds the copy that kapp would. */
async function apply({ cluster }: Rig, { apiVersion, kind }: Kind, body: object) {
  const annotations = { "kapp.k14s.io/original": JSON.stringify(body), note: "visible" };
  const manifest = { apiVersion, kind, metadata: { name: "a", annotations }, ...body };
  await cluster.kubectl(["apply", "--validate=false", "-f", "-"], JSON.stringify(manifest));
}

async function textIn(stream: Stream, after = 0) {
  const messages = (await readAll(stream)).filter(({ sequence }) => sequence > after);
  return messages.map(({ subject, data }) => `${subject} ${textOf(data)}`).join("\n");
}

/** The content of every stream on the server, once history has caught up. */
async function everything({ bus, platform }: Rig) {
  const end = async (stream: Stream) => (await stream.info()).state.last_seq;
  await expect.poll(async () => end(await openHistory(bus, "read"))).toBe(await end(platform.events));
  const { streams } = await bus.api<{ streams: { config: StreamInfo["config"] & { name: string } }[] }>("STREAM.LIST");
  expect(streams).toHaveLength(5);
  return (await Promise.all(streams.map(({ config }) => textIn(new Stream(bus, config.name, "", "", 1))))).join("\n");
}

test("G6, J5: Secret data reaches no stream or log, even if a registration asks for whole Secrets", async () => {
  const rig = await setUp(Secret);
  await apply(rig, Secret, { stringData: { password: "hunter2-listed" } });
  await rig.want([{ ...Secret, projection: "whole", secret: [] }], "greedy");
  const bridge = await rig.bridge(ROLES);
  await apply(rig, Secret, { data: { password: btoa("hunter2-watched") } });
  await rig.kube.delete(Secret, "a");
  await expect.poll(() => rig.summaries()).toEqual(["created a", "updated a", "deleted a"]);

  const text = (await everything(rig)) + bridge.lines.join("");
  expect(text).toContain("visible");
  expect(text).not.toMatch(SECRET);
  expect(rig.proxy.watches()).toHaveLength(1);
});

test("G6: a field that one service declares secret reaches no stream, whatever another service declares", async () => {
  const rig = await setUp();
  const spec = (n: number) => ({
    spec: { n, password: `hunter2-${n}`, users: [{ name: "ann", key: `hunter2-${n}` }] },
  });
  await apply(rig, rig.kind, spec(0));
  await rig.want([metadataOf(rig.kind)], "careless");
  await rig.want([defineKind({ ...rig.kind, secret: ["spec.password", "spec.users.*.key"] })], "careful");
  const bridge = await rig.bridge(ROLES);
  await rig.watching(2);
  await apply(rig, rig.kind, spec(1));
  await rig.kube.delete(rig.kind, "a");
  for (const kind of [rig.kind, metadataOf(rig.kind)]) {
    await expect.poll(() => rig.summaries(kind)).toEqual(["created a", "updated a", "deleted a"]);
  }

  expect((await rig.events())[1]!.data).toMatchObject({
    object: { spec: { n: 1, users: [{ name: "ann" }] } },
    previous: { spec: { n: 0 } },
  });
  expect((await everything(rig)) + bridge.lines.join("")).not.toMatch(SECRET);
});

test("G6: a declaration that is added later clears the field from STATE, and from every later event", async () => {
  const rig = await setUp();
  await apply(rig, rig.kind, { spec: { password: "hunter2-0" } });
  await rig.bridge();
  const { state, events } = rig.platform;
  expect(await textIn(state)).toMatch(SECRET);
  const { last_seq: before } = (await events.info()).state;

  await rig.want([defineKind({ ...rig.kind, secret: ["spec.password"] })], "careful");
  await rig.watching(2);
  expect(await textIn(state)).not.toMatch(SECRET);
  await apply(rig, rig.kind, { spec: { password: "hunter2-1" } });
  await expect.poll(() => rig.events()).toHaveLength(3);
  expect((await textIn(state)) + (await textIn(events, before))).not.toMatch(SECRET);
});

test("G6: a later declaration also clears a previous version, and the annotations of an oversized object", async () => {
  const rig = await setUp(ConfigMap);
  const copy = { "kapp.k14s.io/original": "hunter2" };
  await rig.kube.create(ConfigMap, "large", {
    metadata: { annotations: copy },
    data: { text: "\u0001".repeat(200_000) },
  });
  await rig.bridge();
  await rig.want([defineKind({ ...ConfigMap, secret: ["data.first"] })], "careful");
  await rig.watching(2);
  expect(await textIn(rig.platform.state)).not.toMatch(SECRET);

  await rig.kube.create(ConfigMap, "emptied", { data: { second: "hunter2" } });
  await rig.kube.patch(ConfigMap, "emptied", { data: null });
  await expect.poll(() => rig.summaries()).toContain("updated emptied");
  await rig.want([defineKind({ ...ConfigMap, secret: ["data.first", "data.second"] })], "careful");
  await rig.watching(3);
  expect(await textIn(rig.platform.state)).not.toMatch(SECRET);
});
