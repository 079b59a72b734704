import type { StandardSchemaV1 } from "@standard-schema/spec";
import { DeclarationError } from "../errors.ts";
import type { Cluster } from "../kinds/cluster.ts";
import { formatKind, isKind, type Kind } from "../kinds/kind.ts";
import type { Key, KubeObject } from "../kinds/object.ts";
import { compileSelector, type LabelSelector } from "../selectors/labels.ts";
import type { Context, ObjectContext } from "./context.ts";
import type { Index } from "./indexes.ts";
import type { Permission } from "./permissions.ts";
import type { Change } from "./predicates.ts";
import type { Access, Owned, Use, Watch } from "./triggers.ts";

/** Return nothing when done, or ask to run again after so many milliseconds. Throw to be retried with backoff. */
export type Result = void | { requeueAfter?: number };

interface Declarations<T extends KubeObject, Settings> {
  /** A cron expression, such as `"0 3 * * *"`. Each key runs once at each tick. Without `for`, there is one key. */
  schedule?: string;
  /** The time zone of `schedule`, such as `"Europe/Berlin"`. The default is UTC. */
  timeZone?: string;
  /** Other kinds whose changes wake this function. */
  watches?: readonly Watch<KubeObject, NoInfer<T>>[];
  /** Other kinds that it reads. */
  reads?: readonly (Kind | Access)[];
  /**
   * Allows `ctx.get(kind, key, { live: true })` for kinds that are not declared, such as those of an object's owners.
   * It gives only metadata, but RBAC cannot tell: the function needs `get` on every kind that it asks for.
   */
  readsAnyMetadata?: boolean;
  /** Kinds that it reads and writes without owning them. */
  writes?: readonly (Kind | Access)[];
  /**
   * Allows reading and writing kinds that are only known at run time. They are read live, and wake nothing. No right
   * follows from it: the function can use just those that `permissions`, or an administrator, grants it.
   */
  writesUndeclared?: boolean;
  /** Indexes for `ctx.lookup`. Their kinds count as read. */
  indexes?: readonly Index[];
  /** Rights that its ServiceAccount needs beyond those derived from the above, such as `bind` on a role. */
  permissions?: readonly Permission[];
  /** Checks and types the settings from serverless.yml: any Standard Schema, such as one from zod. */
  settings?: StandardSchemaV1<unknown, Settings>;
}

export interface ObjectReconciler<T extends KubeObject = KubeObject, Settings = unknown> extends Declarations<
  T,
  Settings
> {
  for: Kind<T>;
  /** Which changes to the `for` kind wake the function. Entering the selector and the start of a deletion always do. */
  when?(this: void, change: Change<NoInfer<T>>): boolean;
  /** Reconcile only objects that match this: `"a=b"`, or `{ matchLabels, matchExpressions }`. */
  selector?: LabelSelector;
  /** Children: `ctx.apply` records the owner on them, and their changes wake it. */
  owns?: readonly (Kind | Owned)[];
  /** The finalizer that guards `finalize`, and children with `by` and `prune`. The default is `<service>.watchbill.dev/<function>`. */
  finalizer?: string;
  /** Runs for an object that exists and is not being deleted. */
  reconcile(object: T, ctx: ObjectContext<T, Settings>): Result | Promise<Result>;
  /** Runs for an object that is being deleted, which stays until this returns without `requeueAfter`. */
  finalize?(object: T, ctx: ObjectContext<T, Settings>): Result | Promise<Result>;
}

/** A reconciler whose keys are not objects, such as a capacity pool. Its `watches` map changes to keys, or it has a `schedule`. */
export interface KeyReconciler<Settings = unknown> extends Declarations<KubeObject, Settings> {
  for?: undefined;
  reconcile(key: Key, ctx: Context<Settings>): Result | Promise<Result>;
}

/**
 * Either of the two: with overloads, every mistake would read "No overload matches this call". `For` is never if there
 * is no `for`. The parts are apart so that the kind is inferred even if `reconcile` is misspelt.
 */
export type ReconcilerDeclaration<T extends KubeObject, Settings, For> = Omit<
  ObjectReconciler<T, Settings>,
  "for" | "reconcile"
> & {
  /** The kind to reconcile. Leave it out for keys that are not objects. */
  for?: Kind<T> & { readonly kind: For };
} & {
  /** Runs for an object that exists and is not being deleted, or without `for`, for a key. */
  reconcile(
    subject: [For] extends [never] ? Key : T,
    ctx: [For] extends [never] ? Context<Settings> : ObjectContext<T, Settings>,
  ): Result | Promise<Result>;
} & ([For] extends [never] ? { when?: never; selector?: never; owns?: never; finalize?: never } : unknown);

/** A checked declaration, with every shorthand spelled out. */
export type Reconciler = (ObjectReconciler | KeyReconciler) & {
  type: "reconciler";
  owns: readonly Owned[];
  watches: readonly Watch[];
  reads: readonly Access[];
  writes: readonly Access[];
  indexes: readonly Index[];
};

/** Declares a function: what wakes it, what it may touch, and what it does. Export the result as the default. */
export function reconciler<
  T extends KubeObject = never,
  Settings = unknown,
  For extends string = [T] extends [never] ? never : string,
>(declaration: ReconcilerDeclaration<T, Settings, For>): Reconciler;
export function reconciler(declaration: ObjectReconciler | KeyReconciler): Reconciler {
  const checked = {
    ...declaration,
    type: "reconciler" as const,
    owns: spellOut("owns", "owns" in declaration ? declaration.owns : []),
    watches: spellOut("watches", declaration.watches),
    reads: spellOut("reads", declaration.reads),
    writes: spellOut("writes", declaration.writes),
    indexes: spellOut("indexes", declaration.indexes) as Index[],
  };
  check(checked);
  return checked;
}

function clustersOf(fn: Reconciler): Cluster[] {
  const uses = [...fn.owns, ...fn.watches, ...fn.reads, ...fn.writes, ...fn.indexes];
  return [fn.for, ...uses.map(({ kind }) => kind)].flatMap((kind) => kind?.cluster ?? []);
}

function spellOut<Entry extends Use>(field: string, entries: readonly (Kind | Entry)[] = []): (Entry | Use)[] {
  return entries.map((entry, position) => {
    if (isKind(entry)) return { kind: entry };
    if (isKind(entry?.kind)) return entry;
    throw new DeclarationError(`${field}[${position}] must be a kind from defineKind, or an object with one in "kind"`);
  });
}

/** The expression is parsed when the project is loaded, so that a function's own process needs no parser. */
function checkSchedule({ for: kind, schedule, timeZone, watches }: Reconciler): void {
  if (schedule === undefined) {
    if (timeZone !== undefined) throw new DeclarationError('"timeZone" needs a "schedule"');
  } else if (typeof schedule !== "string") {
    throw new DeclarationError('"schedule" must be a cron expression, such as "0 3 * * *"');
  } else if (!kind && watches.length > 0) {
    throw new DeclarationError(
      'a reconciler without "for" has "watches" or a "schedule", not both; list those kinds in "reads", or return requeueAfter',
    );
  }
}

function check(fn: Reconciler): void {
  if (typeof fn.reconcile !== "function") throw new DeclarationError("a reconciler needs a reconcile function");
  if ("for" in fn && !isKind(fn.for)) throw new DeclarationError('"for" must be a kind from defineKind');
  if (fn.for && fn.selector) compileSelector(fn.selector);
  checkSchedule(fn);
  if (!fn.for && ((fn.watches.length === 0 && fn.schedule === undefined) || fn.owns.length > 0 || "finalize" in fn)) {
    throw new DeclarationError(
      'a reconciler without "for" needs "watches" or a "schedule", and can have no "owns" or "finalize"',
    );
  }
  for (const entry of fn.watches) {
    const label = `the watch on ${formatKind(entry.kind)}`;
    if ([entry.map, entry.mapChange, entry.references, entry.all].filter(Boolean).length !== 1) {
      throw new DeclarationError(`${label} needs one of "map" and "references", or else "mapChange" or "all"`);
    }
    if ((entry.references || entry.all) && !fn.for) {
      throw new DeclarationError(`${label} has "${entry.all ? "all" : "references"}", which needs "for"`);
    }
  }
  const abroad = fn.owns.find(({ kind, by }) => !by && kind.cluster?.name !== fn.for?.cluster?.name);
  if (abroad) {
    // The garbage collector there would find no such owner, and delete the child.
    throw new DeclarationError(`${formatKind(abroad.kind)} is in another cluster than its owner, so it needs "by"`);
  }
  const secrets = new Map<string, string>();
  for (const { name, kubeconfig } of clustersOf(fn)) {
    const secret = JSON.stringify(kubeconfig);
    if ((secrets.get(name) ?? secret) !== secret) throw new DeclarationError(`two clusters are named "${name}"`);
    secrets.set(name, secret);
  }
  const names = fn.indexes.map((index) => `"${index.name}" of ${formatKind(index.kind)}`);
  const repeated = names.find((name, position) => names.indexOf(name) !== position);
  if (repeated) throw new DeclarationError(`the index ${repeated} is declared twice`);
}
