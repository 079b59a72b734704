import type { Quantity } from "watchbill";
import type { Credentials } from "./credentials.ts";
import type { Plan } from "./plan.ts";

export const CONFIG_FILE = "nats-config.conf";
export const PID_FILE = "/opt/nats/pid/nats-server.pid";
export const PORTS = { client: 4222, cluster: 6222, http: 8222 };
const CLUSTER_USER = "nats_cluster";

type Value = string | number | bigint | undefined | Value[] | { [key: string]: Value };

export function serverConfig(plan: Plan, { clusterPassword, nkey, login }: Credentials): string {
  const { name, namespace, prefix, replicas, jetStream } = plan;
  const route = (pod: number): string =>
    `nats://${CLUSTER_USER}:${encodeURIComponent(clusterPassword)}@${prefix}-${pod}.${prefix}-headless.${namespace}.svc:${PORTS.cluster}`;
  const cluster = {
    name,
    listen: `0.0.0.0:${PORTS.cluster}`,
    authorization: { user: CLUSTER_USER, password: clusterPassword, timeout: 1 },
    routes: Array.from({ length: replicas }, (_, pod) => route(pod)),
  };
  const settings = {
    listen: `0.0.0.0:${PORTS.client}`,
    http: `0.0.0.0:${PORTS.http}`,
    authorization: { ...(login ?? { users: [{ nkey }] }), timeout: 1 },
    lame_duck_duration: "30s",
    pid_file: PID_FILE,
    max_payload: 8 * 1024 * 1024,
    // With a cluster block, a lone server's JetStream waits for routes for ever.
    cluster: replicas > 1 ? cluster : undefined,
    jetstream: jetStream && {
      max_mem: bytes(jetStream.memory),
      store_dir: jetStream.files && "/var/data",
      max_file: jetStream.files ? bytes(jetStream.files.size) : 0,
    },
  };
  return `server_name: $POD_NAME\n${entries(settings, "")}`;
}

function bytes(size: Quantity | undefined): bigint | undefined {
  return size && size.nanos / 10n ** 9n;
}

function entries(block: Record<string, Value>, indent: string): string {
  return Object.entries(block)
    .map(([key, value]) => (value === undefined ? "" : `${indent}${key}: ${format(value, indent)}\n`))
    .join("");
}

function format(value: Value, indent: string): string {
  const inner = `${indent}  `;
  if (Array.isArray(value)) return `[\n${value.map((item) => `${inner}${format(item, inner)}\n`).join("")}${indent}]`;
  if (typeof value === "object") return `{\n${entries(value, inner)}${indent}}`;
  return typeof value === "string" ? quoted(value) : String(value);
}

/** NATS expands no variable inside quotes. It knows `\xNN`, for one byte, and not JSON's `\u`. */
function quoted(text: string): string {
  const escaped = (character: string): string => Buffer.from(character).toString("hex").replace(/../g, "\\x$&");
  return `"${text.replace(/[^ -~]|["\\]/gu, escaped)}"`;
}
