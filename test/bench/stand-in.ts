import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { collectionPath, discover } from "../../infra/kube/resources.ts";
import { splitLines } from "../../infra/kube/watch.ts";
import { startLocalNats } from "../../infra/local/nats.ts";
import { inChunks } from "../../infra/loops/waiting.ts";
import type { KubeObject } from "../../shared/index.ts";
import { Widget } from "../support/kube.ts";
import { spawnReplica, writeProject, type Replica } from "../support/replica.ts";
import { until, withRig } from "./rig.ts";

const GROUP = `/apis/${Widget.apiVersion}`;

/** What the real API server has said about Widgets. */
export interface Recording {
  discovery: string;
  slis: string;
  /** Taken before the first was created. */
  list: { metadata: { resourceVersion: string } };
  lines: string[];
}

/** Creates Widgets on a real API server, which is stopped afterwards, and keeps its answers. */
export function record(count: number): Promise<Recording> {
  return withRig(async ({ driver: { api } }) => {
    const resource = await discover(api, Widget);
    const path = collectionPath(resource);
    const list = await api.json<Recording["list"]>({ path });
    const create = (name: string) =>
      api.text({
        method: "POST",
        path: collectionPath(resource, "default"),
        body: JSON.stringify({
          apiVersion: Widget.apiVersion,
          kind: Widget.kind,
          metadata: { name },
          spec: { message: "x".repeat(1000) },
        }),
      });
    const lines: string[] = [];
    async function listen() {
      // The API server may close a busy watch.
      for (
        let { resourceVersion } = list.metadata;
        ;
        resourceVersion = objectOf(lines.at(-1)!).metadata.resourceVersion
      ) {
        for await (const batch of splitLines(await api.open({ path, query: { watch: "true", resourceVersion } }))) {
          if (lines.push(...batch) >= count) return;
        }
      }
    }
    const names = Array.from({ length: count }, (_, index) => `widget-${index}`);
    await Promise.all([listen(), inChunks(names, create, 64)]);
    const slis = await api.text({ path: "/metrics/slis", accept: "text/plain" });
    return { discovery: await api.text({ path: GROUP }), slis, list, lines };
  });
}

function objectOf(line: string) {
  return (JSON.parse(line) as { object: KubeObject }).object;
}

/** A loopback server that gives a recording's answers, and can make more Widgets in the image of its first. It takes no writes. */
async function startStandIn({ discovery, slis, list, lines }: Recording) {
  const model = objectOf(lines[0]!);
  const objects = new Map<string, KubeObject>();
  const history: { version: number; line: string }[] = [];
  const watches = new Set<ServerResponse>();
  let listed: KubeObject[] = [];
  let version = Number(list.metadata.resourceVersion);
  let listedAt = version;

  function page(from: number, limit: number) {
    if (from === 0) [listed, listedAt] = [[...objects.values()], version];
    const next = from + limit < listed.length ? String(from + limit) : undefined;
    const metadata = { resourceVersion: String(listedAt), continue: next };
    return JSON.stringify({ ...list, metadata, items: listed.slice(from, from + limit) });
  }

  const server = createServer((request, response) => {
    const { pathname, searchParams: query } = new URL(request.url!, "http://stand-in");
    const object = objects.get(pathname);
    if (request.method !== "GET") response.writeHead(405).end();
    else if (pathname === GROUP) response.end(discovery);
    else if (pathname === "/metrics/slis") response.end(slis);
    else if (object) response.end(JSON.stringify(object));
    else if (pathname !== `${GROUP}/widgets`) response.writeHead(404).end();
    else if (!query.has("watch")) response.end(page(Number(query.get("continue")), Number(query.get("limit"))));
    else {
      watches.add(response.on("close", () => watches.delete(response)));
      response.flushHeaders();
      for (const sent of history) if (sent.version > Number(query.get("resourceVersion"))) response.write(sent.line);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  function send(line: string) {
    history.push({ version, line });
    for (const watch of watches) watch.write(line);
  }

  /** Makes or changes a Widget, unseen by watches. */
  function put(namespace: string, name: string, spec: object = {}) {
    const path = `${GROUP}/namespaces/${namespace}/widgets/${name}`;
    const { uid = randomUUID(), generation = 0 } = objects.get(path)?.metadata ?? {};
    const identity = { namespace, name, uid, generation: generation + 1, resourceVersion: String(++version) };
    const metadata = { ...model.metadata, ...identity };
    const object = { ...model, metadata, spec: { ...(model as { spec?: object }).spec, ...spec } };
    objects.set(path, object);
    return object;
  }

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    put,
    version: () => String(version),
    change(...what: Parameters<typeof put>) {
      const object = put(...what);
      send(`${JSON.stringify({ type: object.metadata.generation > 1 ? "MODIFIED" : "ADDED", object })}\n`);
    },
    /** Sends the recorded watch, as fast as it is taken. */
    replay() {
      version = Number(objectOf(lines.at(-1)!).metadata.resourceVersion);
      send(`${lines.join("\n")}\n`);
    },
    watched: () => until("a watch", () => watches.size > 0),
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}

export interface Stage {
  standIn: Awaited<ReturnType<typeof startStandIn>>;
  natsUrl: string;
  natsPid: number | undefined;
  /** Starts `watchbill run` with default settings. */
  spawn(): Replica;
}

export interface Functions {
  /** The statements of `reconcile(widget)`. */
  body?: string;
  count?: number;
  concurrency?: number;
}

/** For `Functions.body`: prints the milliseconds since a change that `stamp` went into. */
export const PRINT_DELAY = `if (widget.spec.sentAt) console.log("delay", Number(process.hrtime.bigint()) / 1e6 - widget.spec.sentAt);`;

/** That clock is the same in every process. */
export const stamp = () => ({ sentAt: Number(process.hrtime.bigint()) / 1e6 });

export function delaysOf({ lines }: Replica) {
  return lines.flatMap((line) => (line.startsWith("delay ") ? Number(line.slice("delay ".length)) : []));
}

export function untilRuns(replica: Replica, count: number) {
  return until(`${count} runs`, async () => (await replica.metric("watchbill_runs_total")) >= count);
}

/** Gives a measurement a stand-in, a new real NATS, and a project of functions for Widgets. */
export async function withStandIn<T>(
  recording: Recording,
  { body = "", count = 1, concurrency }: Functions,
  measure: (stage: Stage) => Promise<T>,
) {
  const directory = await mkdtemp(join(tmpdir(), "watchbill-bench-"));
  const [standIn, local] = await Promise.all([startStandIn(recording), startLocalNats({ directory })]);
  const replicas: Replica[] = [];
  try {
    const kubeconfig = join(directory, "kubeconfig");
    await writeFile(
      kubeconfig,
      JSON.stringify({
        clusters: [{ name: "stand-in", cluster: { server: standIn.url } }],
        users: [{ name: "stand-in", user: {} }],
        contexts: [{ name: "stand-in", context: { cluster: "stand-in", user: "stand-in" } }],
        "current-context": "stand-in",
      }),
    );
    const entry = { handler: "widget.ts", scale: { concurrency } };
    const functions = Object.fromEntries(Array.from({ length: count }, (_, index) => [`widget-${index}`, entry]));
    const config = await writeProject(directory, {
      "serverless.yml": JSON.stringify({ service: "widgets", functions }),
      "widget.ts": `import { defineKind, reconciler } from "watchbill";
        const Widget = defineKind({ apiVersion: "${Widget.apiVersion}", kind: "${Widget.kind}" });
        export default reconciler({ for: Widget, async reconcile(widget) { ${body} } });`,
    });
    const { natsUrl, nats } = local;
    const spawn = () => replicas[replicas.push(spawnReplica({ kubeconfig, natsUrl }, config)) - 1]!;
    return await measure({ standIn, natsUrl, natsPid: nats.pid, spawn });
  } finally {
    await Promise.all(replicas.map((replica) => replica.kill()));
    standIn.close();
    await local.stop();
    await rm(directory, { recursive: true });
  }
}
