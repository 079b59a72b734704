import { once } from "node:events";
import { connect } from "node:net";
import { join } from "node:path";
import { choosePort, LOOPBACK } from "./ports.ts";
import { ensurePrograms } from "./programs.ts";
import { becomesReady } from "./readiness.ts";
import { startGroup, type GroupOptions, type StartingGroup, type Stoppable } from "./server-group.ts";
import { ServerError, type Server } from "./server.ts";

const NODE_NAMES = ["nats-0", "nats-1", "nats-2"];

export interface NatsServer extends Server {
  readonly url: string;
  /** The HTTP monitoring endpoint, with `/jsz` and `/varz`. */
  readonly monitorUrl: string;
  /** JetStream's files. They may be removed or replaced while the server is stopped. */
  readonly dataDirectory: string;
}

export interface LocalNats extends Stoppable {
  natsUrl: string;
  nats: NatsServer;
}

export interface LocalNatsCluster extends Stoppable {
  /** The URLs of all nodes, separated by commas. */
  natsUrl: string;
  /** A node's `start()` waits only until it takes connections, since its peers may be down. Follow it with `ready()`. */
  nodes: NatsServer[];
  /** Waits until a running node leads JetStream's metadata and every other running node is current. */
  ready(): Promise<void>;
}

/** Starts one JetStream server, without Kubernetes. */
export function startLocalNats(options: GroupOptions): Promise<LocalNats> {
  return startGroup(options, async (group) => {
    const programs = await ensurePrograms(["nats-server"], { signal: group.signal });
    const nats = await startNatsServer(group, programs["nats-server"]);
    return { natsUrl: nats.url, nats };
  });
}

/** Starts a JetStream cluster of three nodes, without Kubernetes. */
export function startLocalNatsCluster(options: GroupOptions): Promise<LocalNatsCluster> {
  return startGroup(options, async (group) => {
    const programs = await ensurePrograms(["nats-server"], { signal: group.signal });
    const routes = new Map<string, string>();
    for (const name of NODE_NAMES) {
      routes.set(name, `nats://${LOOPBACK}:${await choosePort(group.directory, `${name}-route`)}`);
    }

    const nodes: NatsServer[] = [];
    for (const [name, route] of routes) {
      const peers = [...routes.values()].filter((other) => other !== route);
      const clustering = ["--cluster_name=watchbill", `--cluster=${route}`, `--routes=${peers.join(",")}`];
      nodes.push(await startNatsServer(group, programs["nats-server"], name, clustering));
    }
    await untilSettled(nodes, group.signal);
    return { natsUrl: nodes.map((node) => node.url).join(","), nodes, ready: () => untilSettled(nodes) };
  });
}

export async function startNatsServer(
  group: StartingGroup,
  program: string,
  name = "nats",
  extraArgs: string[] = [],
): Promise<NatsServer> {
  const port = await choosePort(group.directory, name);
  const monitorPort = await choosePort(group.directory, `${name}-monitor`);
  const dataDirectory = join(group.directory, name);
  const server = await group.start({
    name,
    program,
    args: [
      `--name=${name}`,
      `--addr=${LOOPBACK}`,
      `--port=${port}`,
      `--http_port=${monitorPort}`,
      "--jetstream",
      `--store_dir=${dataDirectory}`,
      ...extraArgs,
    ],
    isReady: (signal) => greets(port, signal),
    stopWithinMs: 5_000,
  });
  return Object.assign(server, {
    url: `nats://${LOOPBACK}:${port}`,
    monitorUrl: `http://${LOOPBACK}:${monitorPort}`,
    dataDirectory,
  });
}

/** The server greets clients only once JetStream has recovered its streams. */
async function greets(port: number, signal: AbortSignal): Promise<boolean> {
  const socket = connect(port, LOOPBACK);
  try {
    const [greeting] = (await once(socket, "data", { signal })) as [Buffer];
    return greeting.toString().startsWith("INFO ");
  } finally {
    socket.destroy();
  }
}

interface MetaGroup {
  leader?: string;
  replicas?: { name: string; current: boolean }[];
}

async function untilSettled(nodes: NatsServer[], signal?: AbortSignal): Promise<void> {
  const running = nodes.filter((node) => node.pid !== undefined);
  const [first] = running;
  if (!first || running.length <= nodes.length / 2) throw new Error("Too few NATS nodes are running to elect a leader");
  if (await becomesReady((attempt) => isSettled(running, attempt), signal)) return;
  signal?.throwIfAborted();
  throw new ServerError(first, "and its peers did not settle on a leader");
}

async function isSettled(nodes: NatsServer[], signal: AbortSignal): Promise<boolean> {
  const views = await Promise.all(nodes.map((node) => readMetaGroup(node, signal)));
  const leader = views[0]?.leader;
  const leadersView = views[nodes.findIndex((node) => node.name === leader)];
  const current = leadersView?.replicas?.filter((peer) => peer.current).map((peer) => peer.name) ?? [];
  return (
    views.every((view) => view?.leader === leader) &&
    nodes.every((node) => node.name === leader || current.includes(node.name))
  );
}

async function readMetaGroup(node: NatsServer, signal: AbortSignal): Promise<MetaGroup | undefined> {
  const response = await fetch(`${node.monitorUrl}/jsz`, { signal });
  return ((await response.json()) as { meta_cluster?: MetaGroup }).meta_cluster;
}
