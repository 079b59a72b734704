import {
  DeclarationError,
  formatKey,
  messageOf,
  type Context,
  type Key,
  type Kind,
  type KubeObject,
  type ObjectContext,
} from "../../shared/index.ts";
import { maskedLog } from "../secrets/log.ts";
import type { Applier } from "./apply.ts";
import { copy } from "./json.ts";
import { recordEvent } from "./kube-event.ts";
import type { Reader } from "./reader.ts";
import type { RunScope } from "./scope.ts";
import type { Writer } from "./writer.ts";

export interface Parts {
  scope: RunScope;
  reader: Reader;
  writer: Writer;
  applier: Applier;
}

/** What every log line of a run carries. */
export function identityOf({ fn, request }: RunScope): object {
  return { function: fn.name, key: formatKey(request.key), run: request.id };
}

/** Text is only ever a name: it often comes from a user's spec, and must not reach into another namespace. */
function asKey(key: Key | string): Key {
  if (typeof key !== "string") return key;
  if (!key.includes("/")) return { name: key };
  throw new DeclarationError(
    `${JSON.stringify(key)} cannot be the name of a Kubernetes object; for another namespace, give { namespace, name }`,
  );
}

/** The casts are safe because a `Kind<T>` is the caller's own word for what its objects look like. */
export function createContext({ scope, reader, writer, applier }: Parts, primary?: KubeObject): Context {
  const get = async (kind: Kind, key: Key | string, live?: boolean): ReturnType<Reader["get"]> =>
    reader.get(kind, asKey(key), live);
  return {
    key: { ...scope.request.key },
    tick: scope.request.tick === undefined ? undefined : new Date(scope.request.tick),
    settings: scope.fn.settings,
    log: maskedLog(scope.host.log, scope.mask, () => identityOf(scope)),
    signal: scope.signal,
    get: (kind, key, options) => get(kind, key, options?.live) as never,
    list: (kind, options) => reader.list(kind, options) as never,
    lookup: (index, value) => reader.lookup(index, value) as never,
    informer: (kind) => reader.informer(kind) as never,
    apply: (kind, desired, options = {}) => applier.apply(kind, desired, options, primary) as never,
    create: (kind, desired, options) => writer.create(kind, desired, options) as never,
    patch: (kind, object, patch) => writer.patch(kind, object, patch) as never,
    delete: (kind, object, options) => writer.delete(kind, object, options?.gracePeriodSeconds),
    patchStatus: (kind, object, status, options) => writer.patchStatus(kind, object, status, options) as never,
    ...scope.host.inquirer.inquiries(scope.signal),
  };
}

export function createObjectContext(parts: Parts, kind: Kind, object: KubeObject): ObjectContext {
  const { scope, writer } = parts;
  // The function may change the object that it was given.
  const status = copy((object as { status?: unknown }).status);
  const primary = Object.assign({}, object, { metadata: { ...object.metadata }, status });
  const context = createContext(parts, primary);
  return Object.assign(context, {
    setStatus: (status: object) => writer.patchStatus(kind, primary, status),
    event: (type: string, reason: string, message: string) =>
      // As in Kubernetes itself, an Event is a courtesy: a terminating namespace, for one, refuses them.
      recordEvent(scope, writer, primary, { type, reason, message }).catch((error: unknown) =>
        context.log.warn("could not record an Event", { reason, error: messageOf(error) }),
      ),
  });
}
