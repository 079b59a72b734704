import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import type { RequestOptions } from "node:https";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve, sep } from "node:path";
import type { ConnectionOptions } from "node:tls";
// The client's KubeConfig class imports its whole generated API: half a second and 60 MB. These parts do not.
import type { Cluster, User } from "@kubernetes/client-node/dist/config_types.js";
import { newClusters, newContexts, newUsers } from "@kubernetes/client-node/dist/config_types.js";
import { ExecAuth } from "@kubernetes/client-node/dist/exec_auth.js";
import { parse } from "yaml";

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
/** The fields of a kubeconfig that run a program or name a file. */
const LOCAL_FIELDS = [
  "exec",
  "auth-provider",
  "tokenFile",
  "token-file",
  "client-certificate",
  "client-key",
  "certificate-authority",
];

export interface Credentials {
  tls: ConnectionOptions;
  headers: Record<string, string | string[]>;
}

export interface ClusterAccess {
  server: string;
  proxyUrl?: string;
  /** The namespace of the current context. */
  namespace?: string;
  /** Reads tokens and certificates anew, since they rotate. If the last were `refused`, a plugin runs again too. */
  credentials(refused?: boolean): Promise<Credentials>;
}

interface KubeconfigFile {
  "current-context"?: string;
  clusters?: { cluster?: object }[];
  contexts?: unknown;
  users?: { user?: { tokenFile?: string } }[];
}

/** Finds the cluster as kubectl does: these files (the first to name a thing wins), `~/.kube/config`, or the pod's. */
export async function loadClusterAccess(paths: string | undefined): Promise<ClusterAccess> {
  const wanted = paths ? paths.split(delimiter).filter(Boolean) : [join(homedir(), ".kube", "config")];
  const files = await Promise.all(wanted.filter((path) => existsSync(path)).map(readKubeconfig));
  if (files.length === 0) {
    const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
    if (paths || !host) throw new Error(`no kubeconfig at ${wanted.join(" or ")}; set KUBECONFIG`);
    const server = `https://${host.includes(":") ? `[${host}]` : host}:${port}`;
    const cluster = { name: "pod", server, caFile: `${SERVICE_ACCOUNT}/ca.crt`, skipTLSVerify: false };
    return accessTo(cluster, { name: "pod", tokenFile: `${SERVICE_ACCOUNT}/token` });
  }
  const { cluster, user, namespace } = currentOf(files, wanted.join(", "));
  return { ...(await accessTo(cluster, user)), namespace };
}

/** For a kubeconfig from a Secret, whose author must not get to run programs or read files on this machine. */
export async function parseInlineAccess(text: string): Promise<ClusterAccess> {
  let local: string | undefined;
  try {
    const file = parseYaml(text);
    const sections = [
      ...(file.users ?? []).map(({ user }) => user),
      ...(file.clusters ?? []).map(({ cluster }) => cluster),
    ];
    // Before the client's own parser sees it, which opens a `token-file` at once.
    local = LOCAL_FIELDS.find((field) =>
      sections.some((section) => (section as Record<string, unknown> | undefined)?.[field]),
    );
    if (!local) {
      const { cluster, user } = currentOf([toKubeconfig(file, "/")], "");
      for (const url of [cluster.server, cluster.proxyUrl || cluster.server]) new URL(url);
      return await accessTo(cluster, user);
    }
  } catch {
    // Any part of the text may be a credential.
    throw new Error("it holds no kubeconfig whose current context names a cluster with a URL");
  }
  throw new Error(`its kubeconfig has "${local}", but may only hold its credentials inline`);
}

function currentOf(files: Kubeconfig[], source: string): { cluster: Cluster; user: Identity; namespace?: string } {
  const current = files.find((file) => file.current)?.current;
  const context = files.flatMap((file) => file.contexts).find(({ name }) => name === current);
  const cluster = files.flatMap((file) => file.clusters).find(({ name }) => name === context?.cluster);
  if (!cluster) throw new Error(`${source}: the current context (${current ?? "none"}) names no cluster`);
  const user = files.flatMap((file) => file.users).find(({ name }) => name === context?.user);
  return { cluster, user: user ?? { name: "anonymous" }, namespace: context?.namespace };
}

interface Exec {
  apiVersion?: string;
  command?: string;
  env?: { name: string; value: string }[] | null;
}

type Identity = Omit<User, "exec"> & { tokenFile?: string; exec?: Exec };

/** Sets a plugin up as kubectl does: a path is relative to the kubeconfig, and it is told not to prompt. */
function prepareExec(exec: Exec, directory: string): Exec {
  const { apiVersion, command, env } = exec;
  const info = JSON.stringify({ apiVersion, kind: "ExecCredential", spec: { interactive: false } });
  return {
    ...exec,
    command: command?.includes(sep) ? resolve(directory, command) : command,
    env: [...(env ?? []), { name: "KUBERNETES_EXEC_INFO", value: info }],
  };
}

interface Kubeconfig {
  current?: string;
  contexts: ReturnType<typeof newContexts>;
  clusters: Cluster[];
  users: Identity[];
}

async function readKubeconfig(path: string): Promise<Kubeconfig> {
  try {
    return toKubeconfig(parseYaml(await readFile(path, "utf8")), dirname(path));
  } catch (cause) {
    throw new Error(`cannot read the kubeconfig ${path}: ${(cause as Error).message}`, { cause });
  }
}

function parseYaml(text: string): KubeconfigFile {
  // Pretty errors and warnings quote the line, which may hold a token.
  return (parse(text, { prettyErrors: false, logLevel: "error" }) ?? {}) as KubeconfigFile;
}

function toKubeconfig(file: KubeconfigFile, directory: string): Kubeconfig {
  const beside = (file: string | undefined): string | undefined => file && resolve(directory, file);
  return {
    current: file["current-context"],
    contexts: newContexts(file.contexts),
    clusters: newClusters(file.clusters).map((cluster) => ({ ...cluster, caFile: beside(cluster.caFile) })),
    users: newUsers(file.users).map((user, position) => ({
      ...user,
      exec: user.exec ? prepareExec(user.exec as Exec, directory) : undefined,
      certFile: beside(user.certFile),
      keyFile: beside(user.keyFile),
      tokenFile: beside(file.users?.[position]?.user?.tokenFile),
    })),
  };
}

async function accessTo(cluster: Cluster, user: Identity): Promise<ClusterAccess> {
  const oidc = user.authProvider
    ? new (await import("@kubernetes/client-node/dist/oidc_auth.js")).OpenIDConnectAuth()
    : undefined;
  let exec = new ExecAuth();
  const pem = async (data: string | undefined, file: string | undefined): Promise<Buffer | undefined> =>
    data ? Buffer.from(data, "base64") : file ? readFile(file) : undefined;

  async function credentials(refused = false): Promise<Credentials> {
    if (refused) exec = new ExecAuth();
    const headers: Record<string, string> = {};
    const options: RequestOptions = {
      headers,
      cert: await pem(user.certData, user.certFile),
      key: await pem(user.keyData, user.keyFile),
    };
    const plugin = [exec, oidc].find((candidate) => candidate?.isAuthProvider(user));
    await plugin?.applyAuthentication(user, options).catch((error: unknown) => {
      // The parser's own message quotes the output, which may be a token.
      throw error instanceof SyntaxError ? new Error("the credential plugin did not print JSON") : error;
    });
    const token = user.tokenFile ? await readFile(user.tokenFile, "utf8") : user.token;
    if (token) headers.Authorization = `Bearer ${token.trim()}`;
    if (user.impersonateUser) headers["Impersonate-User"] = user.impersonateUser;
    const ca = await pem(cluster.caData, cluster.caFile);
    const { cert, key } = options;
    return {
      headers,
      tls: { ca, cert, key, servername: cluster.tlsServerName, rejectUnauthorized: !cluster.skipTLSVerify },
    };
  }

  return { server: cluster.server, proxyUrl: cluster.proxyUrl, credentials };
}
