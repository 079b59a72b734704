import { parse } from "yaml";
import type { KubeObject } from "../../../shared/index.ts";
import { yamlOf } from "../../cli/yaml-text.ts";
import type { Resource } from "../../kube/resources.ts";
import type { Provider } from "../../project/provider-schema.ts";
import { PLATFORM_NAMESPACE } from "../../webhook/entries.ts";
import type { ServiceRole } from "../provision/sweep.ts";
import { object, PLATFORM, type Rendered } from "./objects.ts";
import type { Settings } from "./role-pod.ts";

export const RECORD_LABEL = "watchbill.dev/record";

export interface PlatformRecord {
  /** Of Watchbill. */
  version: string;
  /** The service whose settings it runs with. */
  keeper: string;
  /** The service whose image it runs. */
  supplier: string;
  settings: PlatformSettings;
}

export type PlatformSettings = Pick<
  Settings,
  "image" | "imagePullSecrets" | "replicas" | "env" | "resources" | "history" | "monitoring" | "nats"
>;

/** A finalizer that a function puts on objects. */
export interface Guard {
  function: string;
  finalizer: string;
  resource: Resource;
  namespaces?: readonly string[];
  /** Once the function is gone: the namespaces where another has taken the finalizer over. */
  except?: string[];
}

/** What is needed to upgrade or remove a service, whatever its serverless.yml says by then. */
export interface ServiceRecord extends Pick<Provider, "imagePullSecrets" | "nats" | "openfaas"> {
  service: string;
  provider: Provider["name"];
  image: string;
  roles: ServiceRole[];
  guards: Guard[];
  crds: string[];
  /** What its functions work with, each as `plural.group` or `Kind.group`. Either part may be `*`. */
  uses: string[];
}

export function recordKey(owner: string): { namespace: string; name: string } {
  return { namespace: PLATFORM_NAMESPACE, name: owner === PLATFORM ? "platform" : `service-${owner}` };
}

export function record(
  key: { namespace: string; name: string },
  type: string,
  content: object,
  annotations?: Record<string, string>,
): Rendered {
  const metadata = { name: key.name, namespace: key.namespace, labels: { [RECORD_LABEL]: type }, annotations };
  return object("ConfigMap", metadata, { data: { record: yamlOf(content) } });
}

export function contentOf<T>(stored: (KubeObject & { data?: { record?: string } }) | undefined): T | undefined {
  return stored?.data?.record ? (parse(stored.data.record, { version: "1.1" }) as T) : undefined;
}
