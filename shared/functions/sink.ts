import type { StandardSchemaV1 } from "@standard-schema/spec";
import { DeclarationError } from "../errors.ts";
import { formatKind, isKind, type Kind, type ObjectOf } from "../kinds/kind.ts";
import type { KubeObject } from "../kinds/object.ts";
import { compileSelector, type LabelSelector } from "../selectors/labels.ts";
import type { Permission } from "./permissions.ts";
import type { Change } from "./predicates.ts";
import type { ReadContext } from "./reading.ts";

/** One change to one object. `deleted` carries its last known state. */
export type SinkEvent<T extends KubeObject = KubeObject> = (
  { type: "created" | "deleted"; object: T; previous?: undefined } | { type: "updated"; object: T; previous: T }
) & {
  /** Delivery is at least once, and a repeated event has the same id. */
  id: string;
  /** When the bridge saw the change. */
  time: string;
  /** Anything but `watch` was found by listing, and may fold several changes into one. */
  origin: "watch" | "list" | "relist";
  /** `object` or `previous` was too large for an event, and has only its metadata. */
  abridged: boolean;
};

/** Some events of a kind may never reach the sink. */
export interface SinkGap {
  apiVersion: string;
  kind: string;
  reason: string;
}

interface Declaration<K extends Kind, Settings> {
  for: K | readonly K[];
  /** Only objects with these labels. The update that takes an object out of the selection is its last event. */
  selector?: LabelSelector;
  /** Which changes are delivered. It runs in the dispatcher, so a change that it drops wakes no function. */
  when?(this: void, change: Change<ObjectOf<NoInfer<K>>>): boolean;
  /** Kinds that `ctx` may read. Those reads go to the API server. */
  reads?: readonly Kind[];
  /** Rights that its ServiceAccount needs beyond reading `reads`. */
  permissions?: readonly Permission[];
  settings?: StandardSchemaV1<unknown, Settings>;
  /** Return when the event is dealt with. Throw to be retried, or a TerminalError to make it a dead letter at once. */
  handle(this: void, event: SinkEvent<ObjectOf<NoInfer<K>>>, ctx: ReadContext<Settings>): unknown;
  /** Called, and retried like `handle`, when events may have been lost: the time to compare a copy with a list. */
  gap?(this: void, gap: SinkGap, ctx: ReadContext<Settings>): unknown;
}

/** A checked declaration. A sink that is only a URL has no `handle`. */
export interface Sink extends Partial<Declaration<Kind, unknown>> {
  type: "sink";
  for: readonly Kind[];
  reads: readonly Kind[];
}

/**
 * Declares a function that is given every change, in order for each object. A reconciler sees only the latest state.
 *
 * @example
 * export default sink({
 *   for: [Deployment, StatefulSet],
 *   async handle({ type, object }, ctx) {
 *     ctx.log.info(type, { name: object.metadata.name });
 *   },
 * });
 */
export function sink<K extends Kind, Settings = unknown>(declaration: Declaration<K, Settings>): Sink {
  const { selector, reads = [] } = declaration;
  const kinds: unknown[] = [declaration.for].flat();
  if (kinds.length === 0 || !kinds.every(isKind)) {
    throw new DeclarationError('"for" must be a kind from defineKind, or a list of them');
  }
  const repeated = kinds.map(formatKind).find((name, position, names) => names.indexOf(name) !== position);
  if (repeated) throw new DeclarationError(`"for" lists ${repeated} twice`);
  if (typeof declaration.handle !== "function") throw new DeclarationError("a sink needs a handle function");
  if (!reads.every(isKind)) throw new DeclarationError('"reads" must list kinds from defineKind');
  if (selector) compileSelector(selector);
  return { ...(declaration as Declaration<Kind, unknown>), type: "sink", for: kinds, reads };
}
