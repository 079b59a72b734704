import { formatKey, type Change, type Key } from "../../shared/index.ts";
import { isAbridged } from "../events/object-event.ts";
import { inScope, useOf, type Declared } from "../host/declarations.ts";
import { readTree, rootOf } from "../indexes/postings.ts";
import { IndexWriter } from "../indexes/writer.ts";
import type { ServiceSession } from "../session.ts";
import { RemoteRoutes } from "./remote-routes.ts";
import { distinct, reporterFor, routesOf, type Route } from "./routes.ts";

/** A function's routes, with their failures logged and counted. */
export function reportingRoutes(
  fn: Declared,
  session: ServiceSession,
): { routes: Route[]; report: (error: unknown) => void } {
  const { directory, telemetry } = session;
  const primary = fn.definition.for && useOf(fn, fn.definition.for).watchId;
  const report = reporterFor(fn, telemetry);
  return { routes: routesOf(fn, () => !!directory.checkpoint(primary ?? "")?.resource?.namespaced, report), report };
}

/** One function's side of the enqueuer: it turns changes into keys, and keeps the function's indexes. */
export class Intake {
  readonly indexes: IndexWriter;
  /** The kinds whose events it needs, by watch id. */
  readonly watchIds: ReadonlySet<string>;
  /** Counts changes that could not be followed, because an object was too large for its event. */
  blindSpots = 0;
  readonly routes: RemoteRoutes;
  readonly #primary: string | undefined;
  readonly #needBodies: ReadonlySet<string>;

  constructor(
    readonly fn: Declared,
    private readonly session: ServiceSession,
    confirmLease: () => Promise<void>,
  ) {
    const { routes, report } = reportingRoutes(fn, session);
    const indexed = fn.indexes.map(({ kind }) => useOf(fn, kind).watchId);
    this.routes = new RemoteRoutes(fn, routes, session, report);
    this.#primary = routes.find(({ role }) => role === "for")?.watchId;
    this.indexes = new IndexWriter(session.records, fn, confirmLease, report);
    this.watchIds = new Set([...routes.map(({ watchId }) => watchId), ...indexed]);
    this.#needBodies = new Set([
      ...routes.filter(({ role }) => role === "map").map(({ watchId }) => watchId),
      ...indexed,
    ]);
  }

  /** Until the reconciled kind has synced its scope is unknown; the sweep that follows covers that time. */
  get listening(): boolean {
    return !this.#primary || !!this.session.directory.checkpoint(this.#primary)?.resource;
  }

  isBlindTo(watchId: string, { object, previous }: Change): boolean {
    return this.#needBodies.has(watchId) && (isAbridged(object) || isAbridged(previous));
  }

  /** Whether someone has changed what the key's own object asks for. */
  isEdit(watchId: string, key: Key, { object: { metadata }, previous }: Change): boolean {
    const isOwn = watchId === this.#primary && formatKey(key) === formatKey(metadata);
    return isOwn && (metadata.generation === undefined || metadata.generation !== previous?.metadata.generation);
  }

  /** Names its place in a kind's events. One that has to be asked for keys keeps its own, and so holds up no other. */
  cursorOf(watchId: string): string {
    return this.routes.watchIds.has(watchId) ? `${watchId}.${this.fn.name}` : watchId;
  }

  /** `keys` are those that the function has named itself. */
  async keysFor(watchId: string, change: Change, keys: Key[] = []): Promise<Key[]> {
    for (const route of this.routes.local) {
      if (route.watchId !== watchId) continue;
      const found = route.keys(change);
      keys = keys.concat(route.index && found[0] ? await this.#referrers(route.index, found[0]) : found);
    }
    return distinct(keys);
  }

  async #referrers(indexName: string, target: Key): Promise<Key[]> {
    const index = this.fn.indexes.find(({ name }) => name === indexName);
    const { build } = this.indexes;
    if (!index || !build) return [];
    const keys = await readTree(this.session.records, rootOf(this.fn.name, build, index, formatKey(target)));
    return keys.filter(({ namespace }) => inScope(this.fn, namespace));
  }
}
