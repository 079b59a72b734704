import type { StandardSchemaV1 } from "@standard-schema/spec";
import { DeclarationError } from "../errors.ts";
import { formatKind, isKind, type Kind } from "../kinds/kind.ts";
import type { Key, KubeObject } from "../kinds/object.ts";
import { toLabelSelector, type LabelSelector } from "../selectors/labels.ts";
import type { Index } from "./indexes.ts";
import type { Permission } from "./permissions.ts";
import type { ReadContext } from "./reading.ts";

export type Operation = "CREATE" | "UPDATE" | "DELETE";

export interface User {
  username: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}

/**
 * A write that waits for a verdict. For a DELETE, `object` is what would go, also within a collection delete. On a
 * CREATE it may still lack its name, UID and resourceVersion.
 */
export type AdmissionRequest<T extends KubeObject = KubeObject> = { object: T; user: User; dryRun: boolean } & (
  { operation: "CREATE" | "DELETE"; previous?: undefined } | { operation: "UPDATE"; previous: T }
);

export interface AdmissionContext<Settings = unknown> extends ReadContext<Settings> {
  /** Refuses the request. Call it for each reason; the requester sees them all. */
  deny(reason: string): void;
  /** Shows the requester a warning, whatever the verdict. */
  warn(warning: string): void;
  /** Whether the requester may use a verb on a kind: in all namespaces, or where the key says. */
  requesterMay(verb: string, kind: Kind, key?: Partial<Key>): Promise<boolean>;
}

/** Which requests go to a function. Subresources never do. */
export interface Hook {
  kind: Kind;
  /** The default is CREATE and UPDATE. */
  operations?: readonly Operation[];
  /** What becomes of a request that the function cannot judge, or cannot be asked about. The default is `Fail`. */
  failurePolicy?: "Fail" | "Ignore";
  /** Only objects with these labels, before or after the write. */
  selector?: LabelSelector;
  /** Only objects in namespaces with these labels. */
  namespaceSelector?: LabelSelector;
  /** Only requests for which all these CEL expressions hold. The API server decides, even while the webhook is down. */
  matchConditions?: readonly { name: string; expression: string }[];
}

/** What a function intercepts, and what is kept cached for it. */
export interface Plan {
  hooks: readonly Hook[];
  reads?: readonly Kind[];
  /** An index's name must change whenever its `values` would. */
  indexes?: readonly Index[];
}

interface Needs<Settings> extends Omit<Plan, "hooks"> {
  /** Rights that its ServiceAccount needs beyond reading `reads` and `indexes`, such as for the kinds in a `plan`. */
  permissions?: readonly Permission[];
  settings?: StandardSchemaV1<unknown, Settings>;
}

// Each form has a name, so that the compiler's messages do not spell it out.
type Declaration<T extends KubeObject, Settings, Method extends string = never> =
  AdmissionDeclaration<T, Settings, Method> | PlannedDeclaration<T, Settings, Method>;

type AdmissionDeclaration<T extends KubeObject, Settings, Method extends string> = Needs<Settings> &
  Record<Method, Judge<T, Settings>> &
  Omit<Hook, "kind"> & { for: Kind<T> | readonly Kind<T>[]; plan?: undefined };

type PlannedDeclaration<T extends KubeObject, Settings, Method extends string> = Needs<Settings> &
  Record<Method, Judge<T, Settings>> & {
    for?: undefined;
    /**
     * For a function whose kinds depend on objects in the cluster. It is asked every second, and what it returns
     * takes effect without a restart. Such a function may read any kind.
     */
    plan(this: void, ctx: ReadContext<Settings>): Plan | Promise<Plan>;
  };

/** A checked declaration of a validator or a mutator. */
export interface AdmissionFunction extends Required<Plan> {
  type: "validator" | "mutator";
  permissions?: readonly Permission[];
  settings?: StandardSchemaV1;
  plan?(this: void, ctx: ReadContext): Plan | Promise<Plan>;
  judge(this: void, request: AdmissionRequest, ctx: AdmissionContext): void | Promise<void>;
}

type Judge<T extends KubeObject, Settings> = (
  request: AdmissionRequest<T>,
  ctx: AdmissionContext<Settings>,
) => void | Promise<void>;

/**
 * Declares a check on writes. A request is allowed unless `validate` calls `ctx.deny`.
 *
 * @example
 * export default validator({
 *   for: Widget,
 *   validate({ object }, ctx) {
 *     if (!object.spec.message) ctx.deny("spec.message must not be empty");
 *   },
 * });
 */
export function validator<T extends KubeObject = KubeObject, Settings = unknown>(
  declaration: Declaration<T, Settings, "validate">,
): AdmissionFunction {
  return declare("validator", declaration, declaration.validate);
}

/** Declares a change to writes: `mutate` edits `request.object`. It may be called twice for one write. */
export function mutator<T extends KubeObject = KubeObject, Settings = unknown>(
  declaration: Declaration<T, Settings, "mutate">,
): AdmissionFunction {
  return declare("mutator", declaration, declaration.mutate);
}

/** The API server needs these in order to start, to elect leaders and to authorise anything, including the fix. */
const NEVER_INTERCEPTED =
  /^(coordination|authorization|authentication|admissionregistration|apiregistration|flowcontrol\.apiserver)\.k8s\.io\//;

/** Throws a DeclarationError if a hook is malformed, or could lock the cluster. */
export function checkHook({ kind, operations = ["CREATE"], failurePolicy = "Fail", ...selectors }: Hook): void {
  if (!isKind(kind)) throw new DeclarationError('"for" must be a kind from defineKind, or a list of them');
  if (kind.cluster)
    throw new DeclarationError(`${formatKind(kind)} is in another cluster, so it cannot be intercepted`);
  if (NEVER_INTERCEPTED.test(kind.apiVersion)) {
    throw new DeclarationError(`${formatKind(kind)} cannot be intercepted, since that could lock the cluster`);
  }
  if (operations.length === 0 || operations.some((name) => !["CREATE", "UPDATE", "DELETE"].includes(name))) {
    throw new DeclarationError('"operations" must list some of CREATE, UPDATE and DELETE');
  }
  if (!["Fail", "Ignore"].includes(failurePolicy)) throw new DeclarationError('"failurePolicy" must be Fail or Ignore');
  if (formatKind(kind) === "Node/v1" && failurePolicy === "Fail" && operations.some((name) => name !== "DELETE")) {
    throw new DeclarationError('Node needs failurePolicy "Ignore", or no node could join to run the webhook');
  }
  for (const selector of [selectors.selector, selectors.namespaceSelector]) toLabelSelector(selector ?? "");
}

function declare<T extends KubeObject, Settings>(
  type: AdmissionFunction["type"],
  declaration: Declaration<T, Settings>,
  judge: Judge<T, Settings>,
): AdmissionFunction {
  const { settings, permissions, plan, reads = [], indexes = [] } = declaration;
  if (typeof judge !== "function") {
    throw new DeclarationError(`a ${type} needs a ${type === "mutator" ? "mutate" : "validate"} function`);
  }
  if (!declaration.for === !plan) throw new DeclarationError(`a ${type} needs one of "for" and "plan"`);
  if (!reads.every(isKind)) throw new DeclarationError('"reads" must list kinds from defineKind');
  const hooks: Hook[] = [];
  if (declaration.for) {
    const { operations, failurePolicy, selector, namespaceSelector, matchConditions } = declaration;
    for (const kind of [declaration.for].flat())
      hooks.push({ kind, operations, failurePolicy, selector, namespaceSelector, matchConditions });
  }
  hooks.forEach(checkHook);
  return { type, settings, permissions, hooks, reads, indexes, plan, judge };
}
