import { formatKey, type Change, type Key } from "../../shared/index.ts";
import { ENQUEUE, type EnqueueCall, type EnqueueReply } from "../calls/protocol.ts";
import { isPostponed, type RemoteFunction } from "../calls/remote-function.ts";
import { inScope, useOf, type Declared } from "../host/declarations.ts";
import { CallError } from "../http/endpoint.ts";
import type { ServiceSession } from "../session.ts";
import { completeKeys, type Route } from "./routes.ts";

/** A function's routes, by where they run. Those through an index stay here, where the index is. */
export class RemoteRoutes {
  readonly local: Route[];
  /** The watches for which the function itself must be asked. */
  readonly watchIds: ReadonlySet<string>;
  readonly #remote: RemoteFunction | undefined;

  constructor(
    private readonly fn: Declared,
    routes: Route[],
    private readonly session: ServiceSession,
    private readonly report: (error: unknown) => void,
  ) {
    this.#remote = session.remotes?.functions.get(fn.name);
    const isRemote = ({ role }: Route): boolean =>
      !!this.#remote && (fn.url ? role === "map" : fn.enqueue === "function" && role !== "references");
    this.local = routes.filter((route) => !isRemote(route));
    this.watchIds = new Set(routes.filter(isRemote).map(({ watchId }) => watchId));
  }

  /** The function's keys for each change. It throws if there is no answer, so that no change is passed over. */
  async ask(watchId: string, changes: Change[], signal: AbortSignal): Promise<Key[][]> {
    const { fn, session } = this;
    const kind = [...fn.uses.values()].find((use) => use.watchId === watchId)?.kind;
    const asked = changes.filter(({ object }) => inScope(fn, object.metadata.namespace));
    if (!this.#remote || !kind || !this.watchIds.has(watchId) || asked.length === 0) return [];
    const primary = fn.definition.for && useOf(fn, fn.definition.for).watchId;
    const namespaced = !!session.directory.checkpoint(primary ?? "")?.resource?.namespaced;
    const about = { kind: { apiVersion: kind.apiVersion, kind: kind.kind }, watch: watchId, namespaced };
    const keys = await this.#call(this.#remote, { ...about, changes: asked }, signal);
    const answers = new Map(asked.map((change, position) => [change, keys[position]]));
    return changes.map((change) => {
      try {
        const complete = completeKeys(fn, namespaced, answers.get(change) ?? [], change.object);
        return complete.filter(({ namespace }) => inScope(fn, namespace));
      } catch (error) {
        this.report(error);
        return [];
      }
    });
  }

  /** A batch that the function itself turns down is halved until the change at fault is found. That one gives no keys. */
  async #call(remote: RemoteFunction, call: EnqueueCall, signal: AbortSignal): Promise<unknown[]> {
    const { changes } = call;
    const reply = await remote
      .insist<Partial<EnqueueReply> | null>(ENQUEUE, call, { deadline: Date.now() + this.fn.timeoutMs, signal })
      .catch((error: unknown) => {
        if (!(error instanceof CallError) || !error.refused || isPostponed(error)) throw error;
      });
    if (Array.isArray(reply?.keys) && reply.keys.length === changes.length) return reply.keys;
    if (changes.length === 1) {
      this.report(new Error(`the function answered with no "keys" for ${formatKey(changes[0]!.object.metadata)}`));
      return [[]];
    }
    const half = changes.length >> 1;
    const first = await this.#call(remote, { ...call, changes: changes.slice(0, half) }, signal);
    return [...first, ...(await this.#call(remote, { ...call, changes: changes.slice(half) }, signal))];
  }
}
