import type { Container, PrivateEnv } from "watchbill";

const PROBES = ["livenessProbe", "readinessProbe", "startupProbe"] as const;
const HOOKS = ["postStart", "preStop"] as const;

/** The secret paths of a list of containers that a user writes into a spec. */
export function containerSecrets(list: string): string[] {
  const paths = ["env.*.value", "*Probe.httpGet.httpHeaders", "lifecycle.*.httpGet.httpHeaders"];
  return paths.map((path) => `${list}.*.${path}`);
}

/** For a workload, which is cached whole. Variables move to a Secret; HTTP headers cannot, and are left out. */
export function withoutSecrets(containers: readonly Container[] | undefined, hidden: PrivateEnv): Container[] {
  return (containers ?? []).map((original) => {
    const container = structuredClone(original);
    for (const [, request] of requestsOf(container)) delete request?.httpHeaders;
    return { ...container, env: hidden.hideAll(container.env) };
  });
}

/** The paths of what `withoutSecrets` leaves out. */
export function unsupportedHeaders(containers: readonly Container[] | undefined, list: string): string[] {
  return (containers ?? []).flatMap((container, at) =>
    requestsOf(container)
      .filter(([, request]) => request?.httpHeaders?.length)
      .map(([path]) => `${list}[${at}].${path}.httpGet.httpHeaders`),
  );
}

function requestsOf(container: Container): (readonly [path: string, request?: { httpHeaders?: unknown[] }])[] {
  return [
    ...PROBES.map((probe) => [probe, container[probe]?.httpGet] as const),
    ...HOOKS.map((hook) => [`lifecycle.${hook}`, container.lifecycle?.[hook]?.httpGet] as const),
  ];
}
