import type { ChildProcess } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { closeSync, openSync, readFileSync, renameSync, writeFileSync, writeSync } from "node:fs";
import { mkdir, mkdtemp, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "yaml";
import { Cluster } from "../../infra/deploy/cluster/cluster.ts";
import { describe, typeOf } from "../../infra/deploy/manifests/objects.ts";
import { openApi } from "../../infra/kube/open.ts";
import { objectPath } from "../../infra/kube/resources.ts";
import { readSecret } from "../../infra/kube/secrets.ts";
import { choosePort } from "../../infra/local/ports.ts";
import { ensurePrograms } from "../../infra/local/programs.ts";
import { spawnTethered } from "../../infra/local/tether.ts";
import { pause } from "../../infra/loops/waiting.ts";
import type { TestCluster } from "../support/cluster.ts";
import { COMMAND, NODE_FLAGS } from "../support/replica.ts";

interface Running {
  generation: number;
  children: ChildProcess[];
  isReady(): Promise<boolean>;
}

export type StandInNode = Awaited<ReturnType<typeof startNode>>;

/**
 * Stands in for the kubelet and the workload controllers. Each Job, Deployment and StatefulSet becomes real processes
 * with the arguments, variables, files and ServiceAccount in its template, on a loopback address of its own.
 */
export async function startNode(test: TestCluster, { onlyJobs = false } = {}) {
  const cluster = new Cluster(await openApi(test.kubeconfig));
  const { "nats-server": natsServer } = await ensurePrograms(["nats-server"]);
  const ports = async (name: string) => Promise.all([0, 1, 2].map((n) => choosePort(test.directory, `${name}-${n}`)));
  const [clients, routes, monitors] = [await ports("client"), await ports("route"), await ports("monitor")];
  const subnet = `127.${randomInt(1, 255)}.${randomInt(256)}`;
  const hosts: Record<string, string> = { "nats.watchbill-system.svc": "127.0.0.1" };
  const hostsFile = join(test.directory, "hosts.json");
  function addressOf({ namespace, name }: any) {
    const host = `${name}.${namespace}.svc`;
    if (!hosts[host]) {
      hosts[host] = `${subnet}.${Object.keys(hosts).length}`;
      writeFileSync(`${hostsFile}.next`, JSON.stringify(hosts));
      renameSync(`${hostsFile}.next`, hostsFile);
    }
    return hosts[host];
  }
  const running = new Map<string, Running>();
  /** The serverless.yml that each image was built from. */
  const images = new Map<string, string>();
  const held = new Set<string>();
  const logFile = join(test.directory, "pods.log");
  const output = openSync(logFile, "a");

  async function filesOf(source: any, namespace: string): Promise<[string, string][]> {
    const { name, items } = source.secret ?? source.configMap;
    const values = source.secret
      ? (await readSecret(cluster.api, { namespace, name }))?.values
      : (await cluster.get<any>({ ...typeOf("ConfigMap"), metadata: { namespace, name } }))?.data;
    const files = items?.map(({ key, path }: any) => [path, values?.[key]]) ?? Object.entries(values ?? {});
    if (!values || files.some(([, text]: any) => text === undefined)) throw new Error(`cannot mount ${name}`);
    return files;
  }

  async function kubeconfigFor(namespace: string, account: string) {
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${account}/token`;
    const { status } = await cluster.api.json<any>({ method: "POST", path, body: '{"spec":{}}' });
    const config = parse(await readFile(test.kubeconfig, "utf8"));
    config.users[0].user = { token: status.token };
    const file = join(test.directory, `kubeconfig-${namespace}-${account}`);
    await writeFile(file, JSON.stringify(config));
    return file;
  }

  async function launch({ metadata, spec: { template } }: any, ordinal: number) {
    const [container] = template.spec.containers;
    const root = await mkdtemp(join(test.directory, "pod-"));
    const isNats = metadata.name === "nats";
    const address = isNats ? "127.0.0.1" : addressOf(metadata);
    const local = (text: string) =>
      text
        .replaceAll(/\/(etc\/watchbill|etc\/nats|var\/openfaas)\b/g, `${root}$&`)
        .replace('"/data"', `"${test.directory}/data-${metadata.uid}-${ordinal}"`)
        .replaceAll(/\$\(POD_IP\)|0\.0\.0\.0/g, address)
        .replace("$(POD_NAME)", `nats-${ordinal}`)
        .replaceAll(/nats-(\d)\.nats-peers[\w.-]+:6222/g, (_, n) => `localhost:${routes[n]}`)
        .replace("port: 4222", `listen: 127.0.0.1:${clients[ordinal]}`)
        .replace("port: 6222", `listen: 127.0.0.1:${routes[ordinal]}`)
        .replace("http_port: 8222", `http: 127.0.0.1:${monitors[ordinal]}`)
        .replace(".svc:4222", `.svc:${clients[0]}`)
        .replaceAll('.svc"', '.svc:8080"')
        .replace(/^--webhook-url=.*/, "$&:8443");
    for (const { name, mountPath } of container.volumeMounts ?? []) {
      const volume = template.spec.volumes.find((each: any) => each.name === name);
      await mkdir(root + mountPath, { recursive: true });
      for (const source of volume ? (volume.projected?.sources ?? [volume]) : []) {
        for (const [file, text] of await filesOf(source, metadata.namespace)) {
          await writeFile(join(root + mountPath, file), source.secret ? text : local(text));
        }
      }
    }
    const { serviceAccountName } = template.spec;
    const env = {
      ...Object.fromEntries((container.env ?? []).map(({ name, value = "" }: any) => [name, local(value)])),
      ...(serviceAccountName && { KUBECONFIG: await kubeconfigFor(metadata.namespace, serviceAccountName) }),
      STAND_IN_HOSTS: hostsFile,
      WATCHBILL_ADDRESS: address,
      PORT: "8080",
    };
    const args = container.args.map(local);
    if (["run", "serve"].includes(args[0])) args.push(`--config=${images.get(container.image)}`);
    if (isNats) return spawnTethered(natsServer, args, { output });
    const preload = ["-r", join(import.meta.dirname, "resolve.cjs")];
    return spawnTethered(process.execPath, [...NODE_FLAGS, ...preload, COMMAND, ...args], { output, env });
  }

  async function setStatus(object: any, status: object) {
    const path = `${objectPath(await cluster.inquirer.resource(object), object.metadata)}/status`;
    const body = JSON.stringify({ metadata: { uid: object.metadata.uid }, status });
    await cluster.api.text({ method: "PATCH", path, body, contentType: "application/merge-patch+json" });
  }

  const answers = (url: string) =>
    fetch(url, { signal: AbortSignal.timeout(2000) }).then(
      ({ ok }) => ok,
      () => false,
    );
  const hasEnded = (child: ChildProcess) => child.exitCode !== null || child.signalCode !== null;

  async function stop(id: string, signal: NodeJS.Signals = "SIGTERM") {
    const children = running.get(id)?.children.filter((child) => !hasEnded(child)) ?? [];
    await Promise.all(children.map((child) => (child.kill(signal), once(child, "exit"))));
    running.delete(id);
  }

  async function tend(object: any) {
    const { kind, metadata, spec, status } = object;
    const id = `${describe(object)} ${metadata.uid}`;
    if (status?.completionTime || held.has(metadata.name)) return;
    const known = running.get(id);
    if (!known || known.generation !== metadata.generation || (kind !== "Job" && known.children.some(hasEnded))) {
      await stop(id);
      const count = kind === "StatefulSet" ? spec.replicas : 1;
      const urls =
        kind === "StatefulSet"
          ? monitors.slice(0, count).map((port) => `127.0.0.1:${port}`)
          : [`${addressOf(metadata)}:8080`];
      const isReady = async () =>
        !(await Promise.all(urls.map((url) => answers(`http://${url}/healthz`)))).includes(false);
      const children: ChildProcess[] = [];
      for (let ordinal = 0; ordinal < count; ordinal++) children.push(await launch(object, ordinal));
      running.set(id, { generation: metadata.generation, children, isReady });
    } else if (kind === "Job") {
      if (known.children[0]!.exitCode) running.delete(id);
      if (known.children[0]!.exitCode !== 0) return;
      const now = new Date().toISOString();
      const conditions = ["SuccessCriteriaMet", "Complete"].map((type) => ({ type, status: "True" }));
      await setStatus(object, { startTime: now, completionTime: now, succeeded: 1, conditions });
    } else if (status?.observedGeneration !== metadata.generation && (await known.isReady())) {
      const { replicas } = spec;
      const counts = { replicas, updatedReplicas: replicas, readyReplicas: replicas, availableReplicas: replicas };
      await setStatus(object, { observedGeneration: metadata.generation, ...counts });
    }
  }

  let stopped = false;
  const loop = (async () => {
    for (; !stopped; await pause(250)) {
      // Jobs are listed first, so that one never starts beside a workload that was deleted before it.
      const objects = [];
      for (const kind of onlyJobs ? (["Job"] as const) : (["Job", "StatefulSet", "Deployment"] as const)) {
        objects.push(...(await cluster.list(typeOf(kind), {})));
      }
      for (const { metadata } of objects) addressOf(metadata);
      const wanted = objects.flatMap((each) =>
        held.has(each.metadata.name) ? [] : `${describe(each)} ${each.metadata.uid}`,
      );
      await Promise.all([...running.keys()].filter((id) => !wanted.includes(id)).map((id) => stop(id)));
      await Promise.all(
        objects.map((each) => tend(each).catch((error) => writeSync(output, `${describe(each)}: ${error}\n`))),
      );
    }
  })();

  return {
    cluster,
    images,
    /** Workloads with these names are stopped, and stay so. */
    held,
    lines: () => readFileSync(logFile, "utf8").split("\n"),
    addressOf,
    natsUrl: `tls://127.0.0.1:${clients[0]}`,
    isRunning: (name: string) => [...running.keys()].some((id) => id.includes(`/${name} `)),
    readiness: (namespace: string, name: string) =>
      fetch(`http://${addressOf({ namespace, name })}:8080/readyz`).then(
        async (response) => (response.ok ? "ready" : await response.text()),
        String,
      ),
    async stop() {
      stopped = true;
      await loop;
      await Promise.all([...running.keys()].map((id) => stop(id, "SIGKILL")));
      await cluster.api.close();
      closeSync(output);
    },
  };
}
