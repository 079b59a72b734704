import { once } from "node:events";
import { readFile } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import { get } from "node:https";
import { join } from "node:path";
import { prepareCredentials, writeKubeconfig, type Credentials } from "./credentials.ts";
import { choosePort, LOOPBACK } from "./ports.ts";
import type { Probe } from "./readiness.ts";
import type { StartingGroup } from "./server-group.ts";
import type { Server } from "./server.ts";

export interface ControlPlaneOptions {
  etcdProgram: string;
  apiServerProgram: string;
  /** Without it, no controllers run. */
  controllerManagerProgram: string | undefined;
  /** Where the API server listens. Default: loopback. */
  address?: string;
  apiServerArgs: string[];
  controllerManagerArgs: string[];
}

export interface Etcd extends Server {
  readonly url: string;
  readonly dataDirectory: string;
}

export interface ControlPlane {
  /** The path of an administrator's kubeconfig. */
  kubeconfig: string;
  apiServerUrl: string;
  etcd: Etcd;
  apiServer: Server;
  controllerManager: Server | undefined;
}

export async function startControlPlane(group: StartingGroup, options: ControlPlaneOptions): Promise<ControlPlane> {
  const { address = LOOPBACK } = options;
  const port = await choosePort(group.directory, "kube-apiserver");
  const credentials = await prepareCredentials(group.directory);
  const apiServerUrl = `https://${address}:${port}`;
  const etcd = await startEtcd(group, options.etcdProgram);

  const apiServer = await group.start({
    name: "kube-apiserver",
    program: options.apiServerProgram,
    args: [
      `--etcd-servers=${etcd.url}`,
      `--bind-address=${address}`,
      `--secure-port=${port}`,
      `--advertise-address=${address}`,
      // The Endpoints of the `kubernetes` Service may not hold a loopback address.
      "--endpoint-reconciler-type=none",
      "--service-cluster-ip-range=10.96.0.0/16",
      `--cert-dir=${credentials.certificateDirectory}`,
      `--token-auth-file=${credentials.tokenFile}`,
      "--authorization-mode=Node,RBAC",
      "--allow-privileged",
      "--service-account-issuer=https://kubernetes.default.svc",
      `--service-account-key-file=${credentials.serviceAccountKeyFile}`,
      `--service-account-signing-key-file=${credentials.serviceAccountKeyFile}`,
      // Otherwise open watches hold up a clean stop for a minute.
      "--shutdown-watch-termination-grace-period=1s",
      // This plugin refuses a Pod until a controller has given its namespace a service account.
      ...(options.controllerManagerProgram ? [] : ["--disable-admission-plugins=ServiceAccount"]),
      ...options.apiServerArgs,
    ],
    isReady: serves(apiServerUrl, credentials, [
      "/readyz",
      "/api/v1/namespaces/default",
      "/api/v1/namespaces/kube-system",
    ]),
    // Its state is all in etcd, so cutting its stop short loses nothing.
    stopWithinMs: 2_000,
  });
  const kubeconfig = join(group.directory, "kubeconfig");
  await writeKubeconfig(kubeconfig, apiServerUrl, credentials);

  const controllerManager = options.controllerManagerProgram
    ? await group.start({
        name: "kube-controller-manager",
        program: options.controllerManagerProgram,
        args: [
          `--kubeconfig=${kubeconfig}`,
          "--controllers=*",
          "--leader-elect=false",
          "--secure-port=0",
          `--root-ca-file=${credentials.certificateFile}`,
          `--service-account-private-key-file=${credentials.serviceAccountKeyFile}`,
          // It creates this directory, by default under /usr.
          `--flex-volume-plugin-dir=${join(group.directory, "volume-plugins")}`,
          ...options.controllerManagerArgs,
        ],
        isReady: serves(apiServerUrl, credentials, ["/api/v1/namespaces/default/serviceaccounts/default"]),
        stopWithinMs: 1_000,
      })
    : undefined;
  return { kubeconfig, apiServerUrl, etcd, apiServer, controllerManager };
}

async function startEtcd(group: StartingGroup, program: string): Promise<Etcd> {
  const port = await choosePort(group.directory, "etcd");
  const peerPort = await choosePort(group.directory, "etcd-peer");
  const url = `http://${LOOPBACK}:${port}`;
  const dataDirectory = join(group.directory, "etcd");
  const server = await group.start({
    name: "etcd",
    program,
    args: [
      `--data-dir=${dataDirectory}`,
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
      `--listen-peer-urls=http://${LOOPBACK}:${peerPort}`,
    ],
    // Without this, etcd 3.4 refuses to start on arm64.
    env: process.arch === "arm64" ? { ETCD_UNSUPPORTED_ARCH: "arm64" } : {},
    isReady: async (signal) => (await fetch(`${url}/health`, { signal })).ok,
    stopWithinMs: 5_000,
  });
  return Object.assign(server, { url, dataDirectory });
}

function serves(apiServerUrl: string, credentials: Credentials, paths: string[]): Probe {
  return async (signal) => {
    const ca = await readFile(credentials.certificateFile);
    const headers = { authorization: `Bearer ${credentials.adminToken}` };
    for (const path of paths) {
      const request = get(apiServerUrl + path, { ca, headers, signal, agent: false });
      const [response] = (await once(request, "response")) as [IncomingMessage];
      response.destroy();
      if (response.statusCode !== 200) return false;
    }
    return true;
  };
}
