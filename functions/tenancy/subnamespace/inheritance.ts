import { isDeepStrictEqual } from "node:util";
import {
  byNamespace,
  ConfigMap,
  hashOf,
  isApiError,
  LimitRange,
  NetworkPolicy,
  replacingFields,
  Role,
  RoleBinding,
  Secret,
  ServiceAccount,
  watch,
  type Context,
  type Kind,
  type KubeObject,
} from "watchbill";
import { forAll } from "../batches.ts";
import { TENANT_WIDE, revoke } from "../bindings.ts";
import type { InheritanceClass, SubNamespace } from "../kinds.ts";
import { GENERATED, LABELS } from "../labels.ts";
import { knownChildOf } from "./spec.ts";

export const WORKSPACE_OWNER = "edgenet:workspace:owner";

interface Heritable {
  kind: Kind;
  switch: InheritanceClass;
  /** The fields that are copied. */
  payload: string[];
  /** The object that each namespace gets from Kubernetes itself. */
  except?: string;
}

const BINDINGS: Heritable = { kind: RoleBinding, switch: "rbac", payload: ["roleRef", "subjects"] };
const OTHERS: Heritable[] = [
  { kind: NetworkPolicy, switch: "networkpolicy", payload: ["spec"] },
  { kind: LimitRange, switch: "limitrange", payload: ["spec"] },
  { kind: Role, switch: "rbac", payload: ["rules"] },
  { kind: ConfigMap, switch: "configmap", payload: ["data", "binaryData", "immutable"], except: "kube-root-ca.crt" },
  { kind: Secret, switch: "secret", payload: ["type", "data", "immutable"] },
  {
    kind: ServiceAccount,
    switch: "serviceaccount",
    payload: ["imagePullSecrets", "automountServiceAccountToken"],
    except: "default",
  },
];
const ON_BY_DEFAULT: InheritanceClass[] = ["rbac", "networkpolicy", "limitrange"];

export const HERITABLE_KINDS = [...OTHERS, BINDINGS].map(({ kind }) => kind);
export const heritableIndexes = HERITABLE_KINDS.map(byNamespace);

/** Sources lie in the parent. Copies, and the objects that hide sources, lie in the child. */
export const heritableWatches = [...OTHERS, BINDINGS].map((heritable) =>
  watch(heritable.kind, {
    by: "namespace",
    references(sub: SubNamespace) {
      const { workspace } = sub.spec;
      const follows = heritable === BINDINGS || (inherits(sub, heritable.switch) && workspace?.sync !== false);
      return workspace && follows ? [{ name: sub.metadata.namespace as string }, ...knownChildOf(sub)] : [];
    },
  }),
);

function inherits({ spec }: SubNamespace, name: InheritanceClass): boolean {
  return !!spec.workspace && (spec.workspace.inheritance?.[name] ?? ON_BY_DEFAULT.includes(name));
}

/**
 * Brings a workspace's copies in line with its parent, and gives the `secretVersions` for its status. `isNew`: the
 * namespace was made in this run.
 */
export async function inherit(
  ctx: Context,
  sub: SubNamespace,
  child: KubeObject,
  isNew: boolean,
): Promise<string[] | undefined> {
  const [from, to] = [sub.metadata.namespace as string, child.metadata.name];
  const follows = sub.spec.workspace?.sync !== false;
  const isFirst = sub.status?.inheritedBy !== child.metadata.uid;
  const [agreed, agreeing] = [new Set(sub.status?.secretVersions), new Set<string>()];

  async function mirror(heritable: Heritable): Promise<void> {
    const { kind, except } = heritable;
    const [isOn, isBinding] = [inherits(sub, heritable.switch), heritable === BINDINGS];
    if (!isBinding && !(isOn ? follows || isFirst : follows && !isNew)) return;
    const isTenantWide = (name: string): boolean => isBinding && name.startsWith(TENANT_WIDE);
    const isManaged = ({ metadata: { name } }: KubeObject): boolean =>
      (follows || isFirst || isTenantWide(name)) &&
      !(isBinding && name === WORKSPACE_OWNER && sub.spec.workspace?.owner);
    const isWanted = ({ metadata: { name, deletionTimestamp } }: KubeObject): boolean =>
      (isOn || isTenantWide(name)) && name !== except && !deletionTimestamp;

    const cached = (namespace: string): Promise<KubeObject[]> => ctx.lookup(byNamespace(kind), namespace);
    const [candidates, present] = await Promise.all([
      // A copy that is made once has no later event to make up for a cache that lags.
      !isOn && !isBinding ? [] : !follows && isFirst ? ctx.list(kind, { namespace: from, live: true }) : cached(from),
      isNew ? [] : cached(to),
    ]);
    const sources = new Map(
      candidates
        .filter(isManaged)
        .filter(isWanted)
        .map((one) => [one.metadata.name, one]),
    );
    const targets = new Map(present.filter(isManaged).map((one) => [one.metadata.name, one]));

    await forAll([...new Set([...targets.keys(), ...sources.keys()])], async (name) => {
      const target = targets.get(name);
      if (target && target.metadata.labels?.[LABELS.generated] !== "true" && !isTenantWide(name)) return;
      let source = sources.get(name);
      if (!source && !target?.metadata.labels?.[LABELS.inheritedFrom]) return;
      if (kind === Secret && source && agreed.has(versionsOf(source, target))) {
        return void agreeing.add(versionsOf(source, target));
      }
      // A Secret's data is never cached, and no copy goes just because the cache lacks its source.
      if (!source || kind === Secret) source = await ctx.get(kind, { namespace: from, name }, { live: true });
      let copied: KubeObject | undefined;
      if (source && isWanted(source) && !isToken(source)) copied = await copy(ctx, heritable, source, to, target);
      else if (target?.metadata.labels?.[LABELS.inheritedFrom]) await remove(ctx, kind, target);
      if (kind === Secret && source && follows) agreeing.add(versionsOf(source, copied));
    });
  }

  // Rights come after the policies and limit ranges that confine them, but their removal waits for nothing.
  for (const round of isFirst ? [OTHERS, [BINDINGS]] : [[...OTHERS, BINDINGS]]) await forAll(round, mirror);
  return agreeing.size > 0 ? [...agreeing].sort() : undefined;
}

/** Changes with any write to either, and says nothing about their data. */
function versionsOf(source: KubeObject, copied: KubeObject | undefined): string {
  const versions = [source, copied].map((one) => [one?.metadata.uid, one?.metadata.resourceVersion]);
  return hashOf(versions).slice(0, 16);
}

function isToken(object: KubeObject & { type?: string }): boolean {
  return object.type === "kubernetes.io/service-account-token";
}

async function copy(
  ctx: Context,
  { kind, payload: fields }: Heritable,
  source: KubeObject,
  namespace: string,
  target: KubeObject | undefined,
): Promise<KubeObject> {
  const payloadOf = (object: object): object =>
    Object.fromEntries(fields.map((field) => [field, (object as Record<string, unknown>)[field]]));
  const payload = payloadOf(source);
  const labels = {
    ...source.metadata.labels,
    ...GENERATED,
    [LABELS.inheritedFrom]: source.metadata.namespace as string,
  };
  const desired = { metadata: { namespace, name: source.metadata.name, labels }, ...payload };
  // Only over the version that was judged a copy, or the child's own object of that name could be overwritten.
  const apply = (over: KubeObject | null): Promise<KubeObject> => ctx.apply(kind, desired, { adopt: "unowned", over });
  if (!target) return apply(null);
  try {
    // Another controller would stop the repair.
    const disowned = { metadata: { ownerReferences: null } };
    const applied = await apply(target.metadata.ownerReferences ? await ctx.patch(kind, target, disowned) : target);
    // Apply leaves alone what others have added.
    if (isDeepStrictEqual(payloadOf(applied), payload)) return applied;
    return await ctx.patch(kind, applied, replacingFields(applied, payload));
  } catch (error) {
    if (!isApiError(error, 422) || !/immutable|cannot change roleRef/.test(error.message)) throw error;
    await remove(ctx, kind, target);
    return apply(null);
  }
}

async function remove(ctx: Context, kind: Kind, target: KubeObject): Promise<void> {
  if (kind === RoleBinding || kind === Role) await revoke(ctx, kind, target);
  else await ctx.delete(kind, target);
}
