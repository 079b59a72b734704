import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import type { ObjectEvent } from "../../infra/events/object-event.ts";
import { startLocalNats } from "../../infra/local/nats.ts";
import { Bus } from "../../infra/nats/bus.ts";
import { openPlatform } from "../../infra/nats/layout.ts";
import { watchId } from "../../infra/nats/subjects.ts";
import { checkpointKey, objectsOf, type Checkpoint } from "../../infra/state/checkpoint.ts";
import { registrationKey } from "../../infra/state/registry.ts";
import { defineKind, type Kind, type KubeObject } from "../../shared/index.ts";
import { startApiProxy } from "../support/api-proxy.ts";
import { startTestCluster, type TestCluster, type TestClusterOptions } from "../support/cluster.ts";
import { connectKube, type Kube } from "../support/kube.ts";
import { spawnReplica, WIDGET_PROJECT, type Servers } from "../support/replica.ts";
import { startRuntime, type TestService } from "../support/runtime.ts";
import { readAll } from "../support/streams.ts";

export type Thing = KubeObject & { spec?: any };

let kinds = 0;

/** A kind that no other test uses. */
export function freshKind(): Kind<Thing> {
  return defineKind({ apiVersion: `g${++kinds}.example.com/v1`, kind: "Thing" });
}

/** Such as `created a`. */
export function summary({ type, name }: ObjectEvent) {
  return `${type.split(".").at(-1)} ${name}`;
}

/** A NATS for one test, with the platform's streams. */
export async function freshNats(parent: string) {
  const directory = await mkdtemp(join(parent, "nats-"));
  const { natsUrl, nats, stop } = await startLocalNats({ directory });
  onTestFinished(stop);
  const bus = await Bus.connect(natsUrl);
  onTestFinished(() => bus.close());
  // Otherwise the first process waits for leases from before a possible wipe to run out.
  const platform = await openPlatform(bus, "create");
  for (const job of ["bridge", "audit"]) await platform.control.put(`roster.${job}`, { members: [], slots: [{}] });
  return { directory, natsUrl, nats, bus, platform };
}

/** Runs roles in this process until the test ends: the bridge, unless told otherwise. */
export async function startRoles(servers: Servers, options: TestService = {}) {
  const runtime = await startRuntime(servers, { roles: ["bridge"], ...options });
  onTestFinished(() => runtime.stop());
  return runtime;
}

/** Runs one role as a process of its own until the test ends. */
export function spawnRole(servers: Servers, role: string, ...args: string[]) {
  const replica = spawnReplica(servers, WIDGET_PROJECT, ["--roles", role, ...args]);
  onTestFinished(async () => void (await replica.kill()));
  return replica;
}

export type Rig = Awaited<ReturnType<ReturnType<typeof shareCluster>>>;

/** Starts a cluster for the file. The result gives each test its own NATS and proxy, and by default an empty kind. */
export function shareCluster(options?: TestClusterOptions) {
  let cluster: TestCluster;
  let kube: Kube;
  // One CRD serves all tests, since the API server holds up creates for two seconds while a CRD is new.
  const shared = freshKind();
  beforeAll(async () => {
    cluster = await startTestCluster(options);
    kube = await connectKube(cluster.kubeconfig);
    await kube.define(shared);
  });
  afterAll(async () => {
    await kube?.close();
    await cluster?.stop();
  });

  return async function setUp(kind: Kind<Thing> = shared) {
    await kube.api.text({ method: "DELETE", path: `/apis/${shared.apiVersion}/namespaces/default/things` });
    const own = await freshNats(cluster.directory);
    const { state, events, control } = own.platform;
    const proxy = await startApiProxy(cluster.kubeconfig, join(own.directory, "kubeconfig"));
    onTestFinished(() => proxy.stop());
    const servers = { kubeconfig: proxy.kubeconfig, natsUrl: own.natsUrl };
    const parse = (deliveries: { json<T>(): T }[]) => deliveries.map((delivery) => delivery.json<ObjectEvent>());

    const rig = {
      ...own,
      cluster,
      kube,
      kind,
      proxy,
      servers,
      want: (wanted: Kind[] = [kind], service = "test") =>
        control.put(registrationKey(service, "1"), { kinds: wanted }),
      create: (name: string, spec: object = {}) => kube.create(kind, name, { spec }),
      update: (name: string, spec: object) => kube.patch(kind, name, { spec }),
      checkpoint: async (of: Kind = kind) => (await state.get<Checkpoint>(checkpointKey(watchId(of))))?.value,
      events: async (of: Kind = kind) => parse(await readAll(events, `object.${watchId(of)}.>`)),
      summaries: async (of: Kind = kind) => (await rig.events(of)).map(summary),
      /** What STATE holds, tombstones included. */
      stored: async (of: Kind = kind) => parse(await readAll(state, objectsOf(watchId(of)))),
      /** Asks for the kind, starts a bridge, and waits for its watch to open. */
      async bridge(runtimeOptions?: TestService) {
        const before = proxy.watches().length;
        await rig.want();
        const runtime = await startRoles(servers, runtimeOptions);
        await rig.watching(before + 1);
        return runtime.ready();
      },
      /** Waits until the watch with this ordinal, or a later one, is open. */
      async watching(ordinal = 1) {
        const found = () => proxy.watches().find(({ open }, index) => open && index + 1 >= ordinal);
        await expect.poll(found, { interval: 10 }).toBeDefined();
        return found()!;
      },
      /** Waits until STATE holds exactly what the API server does. */
      async converged(of: Kind = kind) {
        const byName = (objects: KubeObject[]) => Object.fromEntries(objects.map((one) => [one.metadata.name, one]));
        const cached = async () =>
          byName((await rig.stored(of)).flatMap(({ type, data }) => (type.endsWith("deleted") ? [] : data.object)));
        await expect.poll(cached, { interval: 150 }).toEqual(byName(await kube.list(of)));
      },
    };
    return rig;
  };
}
