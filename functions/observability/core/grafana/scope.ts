import { compileSelector, fieldsOutside, TerminalError, wholeFields } from "watchbill";
import { unsupportedHeaders } from "../../user-containers.ts";
import { PATHS } from "./ini.ts";
import type { GrafanaSpec } from "./kinds.ts";

const METADATA = wholeFields("labels", "annotations");
const SCOPE = {
  ...wholeFields("baseImage", "initImage", "config", "client", "containers", "secrets", "configMaps"),
  ...wholeFields("resources", "initResources", "livenessProbeSpec", "readinessProbeSpec"),
  ...wholeFields("dashboardLabelSelector", "dashboardNamespaceSelector", "dashboardContentCacheDuration"),
  ...wholeFields("dataStorage", "serviceAccount", "service", "deployment"),
  ingress: {
    ...METADATA,
    ...wholeFields("enabled", "hostname", "path", "pathType", "ingressClassName", "targetPort"),
    ...wholeFields("tlsEnabled", "tlsSecretName"),
  },
};

export function unsupportedIn(spec: GrafanaSpec): string[] {
  const fixedPaths = Object.keys(PATHS).filter((key) => spec.config?.paths?.[key]);
  return [
    ...fieldsOutside(spec, SCOPE),
    ...fixedPaths.map((key) => `spec.config.paths.${key}`),
    ...unsupportedHeaders(spec.containers, "spec.containers"),
    ...unsupportedHeaders(spec.deployment?.extraInitContainers, "spec.deployment.extraInitContainers"),
  ];
}

type Labels = Record<string, string> | undefined;

/** Whether a dashboard with these labels, in a namespace with those, belongs to the Grafana. */
export function dashboardFilter(spec: GrafanaSpec): (labels: Labels, namespaceLabels: Labels) => boolean {
  try {
    const anyOf = (spec.dashboardLabelSelector ?? []).map((entry) => compileSelector(entry));
    const inNamespace = compileSelector(spec.dashboardNamespaceSelector ?? "");
    return (labels, namespaceLabels) => inNamespace(namespaceLabels) && anyOf.some((matches) => matches(labels));
  } catch (error) {
    throw new TerminalError(`a dashboard selector is wrong: ${(error as Error).message}`, { cause: error });
  }
}
