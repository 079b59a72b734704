import { digest } from "../../nats/subjects.ts";
import type { Provider } from "../../project/provider-schema.ts";
import { ProjectError } from "../../project/service.ts";
import { object, ROLE_LABEL, SERVICE_LABEL, VERSION_ANNOTATION, type Rendered } from "../manifests/objects.ts";
import type { Settings } from "../manifests/role-pod.ts";
import type { Member } from "../members.ts";
import { KUBECONFIG_KEY } from "../provision/order.ts";
import { sortedGroups } from "../rights/grants.ts";
import { MARGIN_SECONDS, SECRETS_FOLDER, usualGrouping, workloadOf, type Host, type Workload } from "./workload.ts";

export const COMMUNITY = { functions: 15, replicas: 5 };
/** A hash of all that was sent. The gateway does not give all of it back, and OpenFaaS copies this to the pods. */
export const SENT_ANNOTATION = "watchbill.dev/sent";

/** A FunctionDeployment of the gateway's API. */
export interface FaasFunction {
  service: string;
  namespace: string;
  image: string;
  envVars: Record<string, string>;
  secrets: string[];
  labels: Record<string, string>;
  annotations: Record<string, string>;
  requests?: object;
  limits?: object;
  readOnlyRootFilesystem: true;
}

type Faas = Required<NonNullable<Provider["openfaas"]>>;

export function faasSettings({ openfaas }: Pick<Provider, "openfaas">): Faas {
  return {
    edition: "community",
    operator: false,
    namespace: "openfaas",
    functionNamespace: "openfaas-fn",
    maxFunctions: openfaas?.edition === "paid" ? Infinity : COMMUNITY.functions,
    timeout: 60,
    ...openfaas,
  };
}

/** Ever coarser. Functions that share a process share their rights, so the first that fits is used. */
const GROUPINGS: ((member: Member) => string)[] = [
  ({ entry, caller }) => `${entry}-${caller}`,
  ({ pack = "own", caller }) => `${pack}-${caller}`,
  ({ caller }) => caller,
];

export const openfaas: Host = (service, members, settings) => {
  const faas = faasSettings(settings);
  const slow = members.find(({ timeoutMs }) => timeoutMs > faas.timeout * 1000);
  if (slow) {
    throw new ProjectError(
      `"${slow.name}" may run for longer than the ${faas.timeout} s that the OpenFaaS gateway waits. Lower its ` +
        "timeout, or raise the gateway's and give it in provider.openfaas.timeout",
    );
  }
  const groups = [usualGrouping(members), ...GROUPINGS]
    .map((by) => sortedGroups(members, by))
    .find(({ length }) => length <= faas.maxFunctions);
  if (!groups) throw new ProjectError("provider.openfaas.maxFunctions must be 2 or more, to keep admission apart");
  const workloads = groups.map(([group, together]) => {
    // Services share the namespace, and "a-b" with "c" must not meet "a" with "b-c".
    const name = `${`wb-${service}-${group}`.slice(0, 38)}-${digest(`${service}/${group}`, 6)}`;
    const url = `http://gateway.${faas.namespace}.svc:8080/function/${name}.${faas.functionNamespace}`;
    return { ...workloadOf(faas.functionNamespace, name, together, settings), url };
  });
  const stack = workloads.map((workload) => functionOf(service, workload, settings, faas.edition === "paid"));
  const tokens = workloads.map(({ namespace, name }) => ({ namespace, name: tokenSecret(name), serviceAccount: name }));
  return {
    workloads,
    via: [faas.namespace, faas.functionNamespace],
    objects: faas.operator ? stack.map(functionResource) : [],
    tokens: faas.edition === "paid" ? undefined : tokens,
    stack,
  };
};

function tokenSecret(workload: string): string {
  return `${workload}-token`;
}

function functionOf(service: string, workload: Workload, settings: Settings, paid: boolean): FaasFunction {
  const { name, namespace, min, max, resources } = workload;
  const bounded = (replicas: number): string => String(paid ? replicas : Math.min(replicas, COMMUNITY.replicas));
  const env = Object.entries(workload.env).map(([key, value]) => [key, value.replaceAll("$", () => "$$")] as const);
  const fn: FaasFunction = {
    service: name,
    namespace,
    image: settings.image,
    envVars: { ...Object.fromEntries(env), ...(!paid && { KUBECONFIG: `${SECRETS_FOLDER}/${KUBECONFIG_KEY}` }) },
    secrets: [...workload.secrets, ...(paid ? (settings.imagePullSecrets ?? []) : [tokenSecret(name)])],
    labels: {
      [SERVICE_LABEL]: service,
      [ROLE_LABEL]: "function",
      "com.openfaas.scale.min": bounded(Math.max(min, 1)),
      ...(max && { "com.openfaas.scale.max": bounded(max) }),
      ...(paid && {
        "com.openfaas.scale.zero": String(min === 0),
        "com.openfaas.scale.type": "capacity",
        "com.openfaas.scale.target": String(workload.concurrency),
      }),
    },
    annotations: {
      [VERSION_ANNOTATION]: workload.version,
      ...(paid && {
        "com.openfaas.serviceaccount": name,
        "com.openfaas.ready.http.path": "/_/ready",
        "com.openfaas.terminationGracePeriodSeconds": String(workload.timeoutSeconds + MARGIN_SECONDS),
      }),
    },
    ...resources,
    readOnlyRootFilesystem: true,
  };
  return { ...fn, annotations: { ...fn.annotations, [SENT_ANNOTATION]: digest(JSON.stringify(fn)) } };
}

function functionResource({ service: name, namespace, envVars, ...rest }: FaasFunction): Rendered {
  return object("Function", { name, namespace }, { spec: { name, environment: envVars, ...rest } });
}

/** For `faas-cli deploy --env-subst=false`. */
export function stackFile(stack: FaasFunction[]): object {
  const functions = stack.map(({ service, envVars, readOnlyRootFilesystem, ...rest }) => [
    service,
    { skip_build: true, ...rest, environment: envVars, readonly_root_filesystem: readOnlyRootFilesystem },
  ]);
  return { version: "1.0", provider: { name: "openfaas" }, functions: Object.fromEntries(functions) as object };
}
