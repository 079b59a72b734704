import { execFile } from "node:child_process";
import { cp, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { startLocalCluster, type LocalCluster, type LocalClusterOptions } from "../../infra/local/cluster.ts";
import "../local/no-downloads.ts";

export interface TestClusterOptions extends Omit<LocalClusterOptions, "directory"> {
  /** Default: false, which starts sooner and leaves the API server quiet. */
  controllers?: boolean;
  /** Records every API request, for `auditEvents()`. */
  auditLog?: boolean;
}

/** A request has one entry, `ResponseComplete`. A watch also has `ResponseStarted`, when it opens. */
export interface AuditEvent {
  auditID: string;
  stage: "ResponseStarted" | "ResponseComplete" | "Panic";
  verb: string;
  requestURI: string;
  userAgent?: string;
  user: { username: string; groups?: string[] };
  objectRef?: {
    apiGroup?: string;
    apiVersion?: string;
    resource?: string;
    subresource?: string;
    namespace?: string;
    name?: string;
  };
  responseStatus?: { code: number };
  requestReceivedTimestamp: string;
  stageTimestamp: string;
}

export interface EtcdSnapshot {
  directory: string;
}

export interface TestCluster extends Omit<LocalCluster, "kubectl"> {
  /** Removed by `stop()`. */
  directory: string;
  kubectlPath: string;
  /** Returns standard output. A failure rejects with standard error in the message. */
  kubectl(args: string[], stdin?: string): Promise<string>;
  /** An entry is written just after its response is sent, so poll for the latest request. */
  auditEvents(): Promise<AuditEvent[]>;
  /** Restarts the control plane around a copy of etcd's data. */
  snapshotEtcd(): Promise<EtcdSnapshot>;
  /** Restarts the control plane on the snapshot, so resourceVersions go backwards. */
  restoreEtcd(snapshot: EtcdSnapshot): Promise<void>;
  /**
   * Drops etcd's history. The API server answers watches from its own cache, so for an old resourceVersion to expire,
   * restart it or start it with `--watch-cache=false`.
   */
  compactEtcd(): Promise<void>;
}

export async function startTestCluster(options: TestClusterOptions = {}): Promise<TestCluster> {
  const { controllers = false, auditLog = false, apiServerArgs = [], ...rest } = options;
  const directory = await mkdtemp(join(tmpdir(), "watchbill-test-"));
  const removeDirectory = (): Promise<void> => rm(directory, { recursive: true, force: true });
  const auditFile = join(directory, "audit.log");

  const cluster = await startLocalCluster({
    // Otherwise a dead server would show only as some later timeout.
    onCrash: (error) => console.error(error.message),
    ...rest,
    directory,
    controllers,
    apiServerArgs: [...(auditLog ? await prepareAudit(directory, auditFile) : []), ...apiServerArgs],
  }).catch(async (error: unknown) => {
    await removeDirectory();
    throw error;
  });

  return {
    ...cluster,
    directory,
    kubectlPath: cluster.kubectl,
    async kubectl(args, stdin) {
      const own = [`--kubeconfig=${cluster.kubeconfig}`, `--cache-dir=${join(directory, "kubectl-cache")}`];
      const running = promisify(execFile)(cluster.kubectl, [...own, ...args], { maxBuffer: Infinity });
      // If kubectl fails before reading its input, its own message says more than the broken pipe.
      running.child.stdin?.on("error", () => {}).end(stdin);
      return (await running).stdout;
    },
    async auditEvents() {
      if (!auditLog) throw new Error("auditEvents() needs startTestCluster({ auditLog: true })");
      const completeLines = (await readFile(auditFile, "utf8")).split("\n").slice(0, -1);
      return completeLines.map((line) => JSON.parse(line) as AuditEvent);
    },
    async snapshotEtcd() {
      const snapshot = { directory: await mkdtemp(join(directory, "snapshot-")) };
      await whileEtcdIsDown(cluster, () => cp(cluster.etcd.dataDirectory, snapshot.directory, { recursive: true }));
      return snapshot;
    },
    restoreEtcd: (snapshot) =>
      whileEtcdIsDown(cluster, async () => {
        await rm(cluster.etcd.dataDirectory, { recursive: true });
        await cp(snapshot.directory, cluster.etcd.dataDirectory, { recursive: true });
      }),
    async compactEtcd() {
      const { header } = await callEtcd(cluster, "maintenance/status", {});
      await callEtcd(cluster, "kv/compaction", { revision: header.revision, physical: true });
    },
    async stop() {
      // Nothing is kept, and a clean stop takes more than a second.
      await Promise.all([cluster.controllerManager?.kill(), cluster.apiServer.kill(), cluster.etcd.kill()]);
      await cluster.stop();
      await removeDirectory();
    },
  };
}

async function prepareAudit(directory: string, logFile: string): Promise<string[]> {
  const policyFile = join(directory, "audit-policy.json");
  const rules = [{ level: "Metadata", omitStages: ["RequestReceived"] }];
  await writeFile(policyFile, JSON.stringify({ apiVersion: "audit.k8s.io/v1", kind: "Policy", rules }));
  // The size is in megabytes: large enough that no entry is rotated away.
  return [`--audit-policy-file=${policyFile}`, `--audit-log-path=${logFile}`, "--audit-log-maxsize=100000"];
}

/** Whatever caches etcd's content stops with it. A server that the test had stopped stays stopped. */
async function whileEtcdIsDown(cluster: LocalCluster, work: () => Promise<void>): Promise<void> {
  const running = [cluster.etcd, cluster.apiServer, cluster.controllerManager].flatMap((server) =>
    server?.pid === undefined ? [] : [server],
  );
  for (const server of running.toReversed()) await server.stop();
  await work();
  for (const server of running) await server.start();
}

interface EtcdReply {
  header: { revision: string };
}

async function callEtcd(cluster: LocalCluster, method: string, request: object): Promise<EtcdReply> {
  const response = await fetch(`${cluster.etcd.url}/v3/${method}`, { method: "POST", body: JSON.stringify(request) });
  if (!response.ok) throw new Error(`etcd refused ${method}: ${await response.text()}`);
  return (await response.json()) as EtcdReply;
}
