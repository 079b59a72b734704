import { crdSourcesOf, needsConversion } from "../../crds/declared.ts";
import { markOf, needsFinalizer } from "../../host/declarations.ts";
import type { Member } from "../members.ts";
import { knative } from "../providers/knative.ts";
import { kubernetes } from "../providers/kubernetes.ts";
import { openfaas, type FaasFunction } from "../providers/openfaas.ts";
import { keySecret } from "../providers/workload.ts";
import type { Order } from "../provision/order.ts";
import { SERVICE_ROLES } from "../provision/sweep.ts";
import { kubeconfigOf } from "../rights/derive.ts";
import { distinct } from "../rights/grants.ts";
import { groupOf, type KindTable } from "../rights/kind-table.ts";
import { sweeperUser, type NatsUser } from "../rights/nats-users.ts";
import { monitors } from "./alerts.ts";
import { caller } from "./callers.ts";
import { flowSchema } from "./fairness.ts";
import { provisioner } from "./jobs.ts";
import { closedNamespace } from "./network.ts";
import { namespaceOf, NEVER_PRUNED, owned, type Rendered } from "./objects.ts";
import { BRIDGE, ownNamespace, type Part } from "./platform.ts";
import { roles, serviceAccount } from "./rbac.ts";
import { record, recordKey, type Guard, type ServiceRecord } from "./records.ts";
import type { Settings } from "./role-pod.ts";

const HOSTS = { kubernetes, knative, openfaas };

/** A project, loaded and checked, before any cluster has been asked. */
export interface Blueprint {
  service: string;
  namespaces: readonly string[] | undefined;
  settings: Settings;
  members: Member[];
  crds: Rendered[];
  kinds: KindTable;
}

export interface ServicePart extends Part {
  record: ServiceRecord;
  users: NatsUser[];
  stack: FaasFunction[];
}

export function servicePart(blueprint: Blueprint): ServicePart {
  const { service, settings, members, crds } = blueprint;
  const namespace = namespaceOf(service);
  const hosting = HOSTS[settings.name](
    service,
    members.filter(({ url }) => !url),
    settings,
  );
  const callers = SERVICE_ROLES.flatMap((role) => {
    const called = members.filter((member) => member.caller === role);
    const converting =
      role === "webhook" ? members.filter(({ definition }) => crdSourcesOf(definition).some(needsConversion)) : [];
    return called.length + converting.length > 0 ? caller(service, role, called, hosting, settings, converting) : [];
  });
  const present = callers.map(({ role }) => role);
  const users = [...callers.map(({ user }) => user), sweeperUser(service)];
  const order: Order = {
    owner: service,
    natsUsers: settings.nats?.url ? [] : users.map((user) => ({ ...user, namespace })),
    callKeys: callers
      .flatMap(({ keys }) => keys)
      .map((name) => {
        const workload = hosting.workloads.find((each) => keySecret(each.name) === name);
        if (!workload || workload.namespace === namespace) return { namespace, name };
        return { namespace, name, copy: { namespace: workload.namespace, kubeconfig: !!hosting.tokens } };
      }),
    tokens: hosting.tokens ?? [],
  };
  const kept: ServiceRecord = {
    service,
    provider: settings.name,
    image: settings.image,
    imagePullSecrets: settings.imagePullSecrets,
    nats: settings.nats?.url ? settings.nats : undefined,
    openfaas: settings.openfaas,
    roles: present,
    guards: guardsOf(blueprint),
    crds: crds.map(({ metadata }) => metadata.name),
    uses: distinct(members.flatMap(usedBy)),
  };
  const objects = [
    ownNamespace(service),
    record(recordKey(service), "service", kept),
    closedNamespace(namespace, settings.monitoring),
    ...provisioner(order, settings),
    ...roles(
      service,
      BRIDGE,
      members.flatMap(({ rights }) => rights.bridge),
    ),
    ...callers.flatMap((each) => each.objects),
    ...hosting.workloads.flatMap((workload) => [
      serviceAccount(workload),
      ...roles(
        service,
        workload,
        workload.members.flatMap(({ rights }) => rights.own),
      ),
    ]),
    ...hosting.objects,
    ...present.flatMap((role) =>
      flowSchema(service, role === "webhook" ? "urgent" : "work", [
        { namespace, name: role },
        ...hosting.workloads.filter((workload) => workload.caller === role),
      ]),
    ),
    ...monitors(service, present, settings),
  ];
  const definitions = crds.map((crd) => ({
    ...crd,
    metadata: { ...crd.metadata, annotations: { ...NEVER_PRUNED, ...crd.metadata.annotations } },
  }));
  const all = [...definitions, ...owned(service, objects)];
  return { owner: service, objects: all, order, record: kept, users, stack: hosting.stack ?? [] };
}

function usedBy({ definition, rights }: Member): string[] {
  // No right follows from what an admission function intercepts.
  const intercepted = "hooks" in definition ? definition.hooks : [];
  return [
    ...[...rights.own, ...rights.bridge].map(({ resource, group }) => `${resource.split("/")[0]}.${group}`),
    ...intercepted.map(({ kind }) => `${kind.kind}.${groupOf(kind)}`),
  ];
}

function guardsOf({ service, namespaces, members, kinds }: Blueprint): Guard[] {
  return members.flatMap(({ name, definition }) => {
    if (definition.type !== "reconciler" || !definition.for || !needsFinalizer(definition)) return [];
    if (kubeconfigOf(definition.for)) return [];
    const { for: primary, finalizer = markOf(service, name) } = definition;
    const { kind, plural, namespaced, hasStatus } = kinds.of(primary);
    const resource = { apiVersion: primary.apiVersion, kind, plural, namespaced, hasStatus };
    return { function: name, finalizer, resource, namespaces };
  });
}
