import type {
  Access,
  AdmissionFunction,
  FunctionDefinition,
  Key,
  Kind,
  Permission,
  Reconciler,
} from "../../../shared/index.ts";
import { usesOf } from "../../host/declarations.ts";
import { createsPlainly } from "../../host/write-request.ts";
import { ProjectError } from "../../project/service.ts";
import { grantsOf, type Grant } from "./grants.ts";
import type { KindTable } from "./kind-table.ts";

const READ = ["get", "list"];
const RBAC = "rbac.authorization.k8s.io";

export interface Surroundings {
  kinds: KindTable;
  /** The service's; undefined means everywhere. */
  namespaces: readonly string[] | undefined;
}

/** What running one function takes. */
export interface Rights {
  /** For the process that runs it. */
  own: Grant[];
  /** For the dispatcher or webhook that calls it. */
  caller: Grant[];
  /** For the bridge, whose watches span all namespaces. */
  bridge: Grant[];
  /** The kinds that are cached for it. */
  cached: Kind[];
  /** Whether it may ask for more of them at run time. */
  open: boolean;
}

/** A pure function of the declaration. It throws a ProjectError for a kind whose plural or scope is unknown. */
export function deriveRights(
  definition: FunctionDefinition,
  around: Surroundings,
  added: readonly Permission[] = [],
): Rights {
  const { own, cached, written = [] } = fromKinds(definition, around);
  const bindsEverywhere = own.some(({ resource, verb }) => resource === "clusterrolebindings" && verb === "create");
  const declared = [...(definition.permissions ?? []), ...added].flatMap((permission) =>
    placed(permission, around, bindsEverywhere),
  );
  // A function has no use for `watch` but to have the kind cached.
  const watched = declared.filter(({ verb, name }) => (verb === "watch" || verb === "*") && name === undefined);
  const everywhere = { ...around, namespaces: undefined };
  return {
    own: [...own, ...declared],
    // To fetch what is too large for NATS, which metadata never is, and to confirm writes.
    caller: cached.flatMap((kind) =>
      kind.projection === "whole" || written.includes(kind) ? on(kind, ["get"], around) : [],
    ),
    bridge: [
      ...cached.flatMap((kind) => on(kind, ["list", "watch"], everywhere)),
      ...watched.flatMap(({ group, resource }) => ["list", "watch"].map((verb) => ({ group, resource, verb }))),
    ],
    cached,
    open: watched.length > 0 || ("plan" in definition && !!definition.plan),
  };
}

function fromKinds(definition: FunctionDefinition, around: Surroundings): Derived {
  if (definition.type === "reconciler") return ofReconciler(definition, around);
  if (definition.type !== "sink") return ofAdmitter(definition, around);
  return { own: definition.reads.flatMap((kind) => on(kind, READ, around)), cached: [...definition.for] };
}

interface Derived {
  own: Grant[];
  cached: Kind[];
  written?: Kind[];
}

function ofReconciler(definition: Reconciler, around: Surroundings): Derived {
  const { for: primary, watches, indexes } = definition;
  const { owns, writes, reads }: Record<"owns" | "writes" | "reads", readonly Access[]> = definition;
  const own = [
    ...[...watches, ...indexes].flatMap(({ kind }) => on(kind, READ, around)),
    ...reads.flatMap((entry) => accessing(entry, READ, around)),
    ...[...owns, ...writes].flatMap((entry) => writing(entry, ["create", "patch", "delete"], around)),
  ];
  if (primary) {
    const namespaced = !!kubeconfigOf(primary) || around.kinds.of(primary).namespaced;
    const events = { apiGroups: [""], resources: ["events"], verbs: ["get", "create"] };
    own.push(
      ...writing({ kind: primary }, ["patch", "delete"], around),
      ...grantsOf(events, namespaced ? around.namespaces : ["default"]),
    );
    // Where owner references are policed, `blockOwnerDeletion` needs this.
    if (owns.length + writes.length > 0) own.push(...accessing({ kind: primary }, ["update"], around, "/finalizers"));
  }
  const cached = [...usesOf(definition).values()].filter((use) => use.cached);
  return {
    own,
    cached: cached.map(({ kind }) => kind),
    written: cached.flatMap(({ kind, writable }) => (writable ? kind : [])),
  };
}

function ofAdmitter({ reads, indexes }: AdmissionFunction, around: Surroundings): Derived {
  const indexed = indexes.map(({ kind }) => kind);
  const own = [
    ...reads.flatMap((kind) => on(kind, READ, around)),
    ...indexed.flatMap((kind) => on(kind, [...READ, "watch"], around)),
    { group: "authorization.k8s.io", resource: "subjectaccessreviews", verb: "create" },
  ];
  return { own, cached: [...reads, ...indexed] };
}

function writing(entry: Access, verbs: string[], around: Surroundings): Grant[] {
  const status =
    !kubeconfigOf(entry.kind) && around.kinds.of(entry.kind).hasStatus
      ? accessing(entry, ["patch"], around, "/status")
      : [];
  return [...accessing(entry, [...READ, ...verbs], around), ...status];
}

/** For a kind in another cluster, all that counts here is the Secret that leads there. */
export function kubeconfigOf(kind: Kind): Key | undefined {
  return kind.cluster?.kubeconfig;
}

function on(kind: Kind, verbs: string[], around: Surroundings): Grant[] {
  return accessing({ kind }, verbs, around);
}

function accessing({ kind, only }: Access, verbs: string[], around: Surroundings, subresource = ""): Grant[] {
  const kubeconfig = kubeconfigOf(kind);
  if (kubeconfig)
    return [{ namespace: kubeconfig.namespace, group: "", resource: "secrets", name: kubeconfig.name, verb: "get" }];
  const { group, plural, namespaced } = around.kinds.of(kind);
  const rule = { apiGroups: [group], resources: [plural + subresource], verbs };
  const places = (namespace?: string): readonly string[] | undefined =>
    namespaced ? (namespace ? [namespace] : around.namespaces) : undefined;
  if (!only) return grantsOf(rule, places());
  return only.flatMap(({ namespace, name }) =>
    grantsOf({ ...rule, verbs: verbs.filter((verb) => verb !== "list"), resourceNames: [name] }, places(namespace)).map(
      // A plain create, which ConfigMaps and custom resources get, has no name for RBAC to check.
      (grant) => (grant.verb === "create" && createsPlainly(kind) ? { ...grant, name: undefined } : grant),
    ),
  );
}

/** Under `namespaces` a rule goes into Roles, but for resources that are in no namespace. */
function placed(permission: Permission, { kinds, namespaces }: Surroundings, bindsEverywhere: boolean): Grant[] {
  if (permission.namespace) return grantsOf(permission, [permission.namespace]);
  return grantsOf(permission).flatMap((grant) => {
    const { group, resource, verb } = grant;
    if (!namespaces) return grant;
    const bindsInRoleBindings = group === RBAC && verb === "bind" && !bindsEverywhere;
    const namespaced =
      bindsInRoleBindings || group === "*" || resource.startsWith("*") || kinds.ofResource(group, resource)?.namespaced;
    if (namespaced === undefined) {
      throw new ProjectError(
        `the scope of ${resource} (${group || "core"}) is unknown, and decides whether "namespaces" limits the ` +
          "permission on it. Add its CRD to the project, or the kind to provider.kinds",
      );
    }
    return namespaced ? namespaces.map((namespace) => ({ ...grant, namespace })) : grant;
  });
}
