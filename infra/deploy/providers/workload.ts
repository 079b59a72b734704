import { digest } from "../../nats/subjects.ts";
import type { Resources } from "../../project/provider-schema.ts";
import { hashed, namespaceOf, shortened, VERSION_ANNOTATION, type Rendered } from "../manifests/objects.ts";
import { literalEnv, resourcesOf, type Pod } from "../manifests/pods.ts";
import type { Settings } from "../manifests/role-pod.ts";
import type { Member } from "../members.ts";
import { CALL_KEY, type Order } from "../provision/order.ts";
import type { ServiceRole } from "../provision/sweep.ts";
import { distinct, sortedGroups } from "../rights/grants.ts";
import type { FaasFunction } from "./openfaas.ts";

/** Where OpenFaaS puts secrets. The other providers follow it, so that a function works with each. */
export const SECRETS_FOLDER = "/var/openfaas/secrets";
/** For the reply to get back after a run that used all its time. */
export const MARGIN_SECONDS = 10;

/** Functions that share a process, a ServiceAccount and a call key. */
export interface Workload {
  name: string;
  namespace: string;
  members: Member[];
  caller: ServiceRole;
  /** Admission is never below 1: a cold start would spend its timeout. */
  min: number;
  max: number | undefined;
  concurrency: number;
  timeoutSeconds: number;
  version: string;
  env: Record<string, string>;
  /** Its call key's, and then the user's. */
  secrets: string[];
  resources: Resources;
}

/** How a provider runs a service's functions. */
export interface Hosting {
  workloads: (Workload & { url: string })[];
  objects: Rendered[];
  /** The namespaces of other pods that a call passes through. */
  via: string[];
  tokens?: Order["tokens"];
  /** What goes to the OpenFaaS gateway, or into stack.yml. */
  stack?: FaasFunction[];
}

export type Host = (service: string, members: Member[], settings: Settings) => Hosting;

export function keySecret(name: string): string {
  return `${name}-key`;
}

/** Short enough for the suffixes that Knative adds. */
export function functionName(name: string): string {
  return shortened(`fn-${name}`, 48);
}

export function workloadOf(
  namespace: string,
  name: string,
  members: [Member, ...Member[]],
  settings: Settings,
): Workload {
  const [{ caller }] = members;
  const scales = members.map(({ scale }) => scale);
  const extras = members.flatMap((member) => member.extras);
  const bounds = scales.flatMap(({ max }) => max ?? []);
  const max = bounds.length > 0 ? Math.max(...bounds) : undefined;
  const floors = scales.map(({ min }) => (caller === "webhook" ? Math.max(min ?? 2, 1) : (min ?? 0)));
  return {
    name,
    namespace,
    members,
    caller,
    min: Math.min(Math.max(...floors), max ?? Infinity),
    max,
    concurrency: scales.reduce((sum, { concurrency }) => sum + concurrency, 0),
    timeoutSeconds: Math.ceil(Math.max(...members.map(({ timeoutMs }) => timeoutMs)) / 1000),
    version: digest(JSON.stringify(members.map(({ version }) => version))),
    env: {
      ...extras.reduce((all, { env }) => ({ ...all, ...env }), settings.env),
      WATCHBILL_FUNCTIONS: members.map((member) => member.name).join(),
      WATCHBILL_KEY_FILE: `${SECRETS_FOLDER}/${CALL_KEY}`,
    },
    secrets: [keySecret(name), ...distinct(extras.flatMap(({ secrets = [] }) => secrets))],
    resources: resourcesOf("50m", "96Mi", extras.findLast(({ resources }) => resources)?.resources),
  };
}

/** Names a function's process. Admission is always on, so an entry's share one, but for those with their own extras. */
export function usualGrouping(members: Member[]): (member: Member) => string {
  const shares = ({ caller, isSingledOut }: Member): boolean => caller === "webhook" && !isSingledOut;
  const taken = new Set(members.flatMap((member) => (shares(member) ? [] : member.name)));
  return (member) => {
    if (!shares(member)) return member.name;
    return taken.has(member.entry) ? hashed(member.entry, "admission") : member.entry;
  };
}

/** Each behind a Service of its name, in the service's own namespace. */
export function ownWorkloads(service: string, members: Member[], settings: Settings): Hosting["workloads"] {
  const namespace = namespaceOf(service);
  return sortedGroups(members, usualGrouping(members)).map(([group, together]) => {
    const name = functionName(group);
    return { ...workloadOf(namespace, name, together, settings), url: `http://${name}.${namespace}.svc` };
  });
}

export function functionPod(service: string, workload: Workload, { image, imagePullSecrets }: Settings): Pod {
  const { name, namespace, env, resources, version } = workload;
  const sources = workload.secrets.map((secret) => ({ secret: { name: secret } }));
  return {
    service,
    namespace,
    name,
    role: "function",
    image,
    imagePullSecrets,
    args: ["serve"],
    env: literalEnv(env),
    mounts: { [SECRETS_FOLDER]: { name: "secrets", projected: { sources } } },
    resources,
    annotations: { [VERSION_ANNOTATION]: version },
  };
}
