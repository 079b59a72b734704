import { createHash, X509Certificate } from "node:crypto";
import { ConfigMap, randomPassword, Secret, type Context, type Key } from "watchbill";
import { parse } from "yaml";
import type { NodeContribution } from "../kinds.ts";

const TOKEN_LASTS_MS = 30 * 60_000;
const ALPHABET = "abcdefghijklmnopqrstuvwxyz0123456789";

export const CLUSTER_INFO = { namespace: "kube-public", name: "cluster-info" };
export const TOKEN_NAMESPACE = "kube-system";

/** The script comes on standard input, so that the token is in no command line. */
export const AS_ROOT = "sudo -n sh -s";

/** What the script's exit statuses mean. */
export const SCRIPT_FAILURES: Record<number, string> = {
  90: "kubeadm is not installed",
  91: 'it already belongs to a cluster; the annotation edge-net.io/reset: "true" allows a reset',
  92: "kubeadm reset failed",
  93: "kubeadm's preflight checks failed",
};

export interface Cluster {
  apiServerEndpoint: string;
  caCertHashes: string[];
}

export function randomText(length: number): string {
  return randomPassword(length, ALPHABET);
}

export function tokenKey(id: string): Key {
  return { namespace: TOKEN_NAMESPACE, name: `bootstrap-token-${id}` };
}

/** Where the cluster is and how to recognise it, from the ConfigMap that kubeadm itself reads. */
export async function discoverCluster(ctx: Context): Promise<Cluster> {
  const info = await ctx.get(ConfigMap, CLUSTER_INFO);
  const kubeconfig = parse(info?.data?.kubeconfig ?? "") as {
    clusters?: { cluster?: Record<string, string> }[];
  } | null;
  const { server, "certificate-authority-data": authorities } = kubeconfig?.clusters?.[0]?.cluster ?? {};
  if (!server || !authorities) throw new Error("the ConfigMap kube-public/cluster-info does not describe the cluster");
  const { hostname, port } = new URL(server);
  const certificates = atob(authorities).match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  const caCertHashes = certificates.map((pem) => {
    const key = new X509Certificate(pem).publicKey.export({ type: "spki", format: "der" });
    return `sha256:${createHash("sha256").update(key).digest("hex")}`;
  });
  return { apiServerEndpoint: `${hostname}:${port || 443}`, caCertHashes };
}

/** Creates a bootstrap token, and gives the configuration for `kubeadm join --config` that holds it. */
export async function issueToken(
  ctx: Context,
  owner: NodeContribution,
  { id, node, cluster }: { id: string; node: string; cluster: Cluster },
): Promise<string> {
  const secret = randomText(16);
  const stringData = {
    "token-id": id,
    "token-secret": secret,
    expiration: new Date(Date.now() + TOKEN_LASTS_MS).toISOString().replace(/\.\d+/, ""),
    "usage-bootstrap-authentication": "true",
    "usage-bootstrap-signing": "true",
    "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
  };
  const desired = { metadata: tokenKey(id), type: "bootstrap.kubernetes.io/token", stringData };
  await ctx.apply(Secret, desired, { owner, over: null });
  return JSON.stringify({
    apiVersion: "kubeadm.k8s.io/v1beta4",
    kind: "JoinConfiguration",
    discovery: { bootstrapToken: { ...cluster, token: `${id}.${secret}` } },
    nodeRegistration: { name: node },
  });
}

/**
 * Checks the machine and starts the join, which goes on after the connection has ended. The configuration is one line
 * of JSON, so nothing in it can end the here-document. The braces make the shell read all before it runs anything.
 */
export function joinScript(configuration: string, mayReset: boolean): string {
  const reset = mayReset ? "kubeadm reset --force >/dev/null 2>&1 </dev/null || exit 92" : "exit 91";
  return `{
set -e
umask 077
command -v kubeadm >/dev/null || exit 90
if [ -e "\${KUBERNETES_DIR:-/etc/kubernetes}/kubelet.conf" ]; then ${reset}; fi
work=$(mktemp -d)
cat >"$work/join.yaml" <<'END'
${configuration}
END
umask 022
kubeadm join phase preflight --config "$work/join.yaml" >"$work/log" 2>&1 </dev/null || { rm "$work/join.yaml"; exit 93; }
nohup sh -c 'kubeadm join --config "$1/join.yaml"; rm "$1/join.yaml"' join "$work" >>"$work/log" 2>&1 </dev/null &
exit 0
}
`;
}
