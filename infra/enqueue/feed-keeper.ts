import { randomBytes } from "node:crypto";
import { cachedUses, useOf } from "../host/declarations.ts";
import { indexesOfFunction } from "../indexes/postings.ts";
import { digest } from "../nats/subjects.ts";
import type { ServiceSession } from "../session.ts";
import { FEEDS_KEY, type Feed } from "./feeds.ts";
import type { Intake } from "./intake.ts";

const VERIFY_EVERY_MS = 3000;

/** Starts a function over, with new indexes and a sweep of its keys, whenever the chain of events to it has broken. */
export class FeedKeeper {
  /** By cursor. */
  readonly lineages = new Map<string, string>();
  #saving: Promise<unknown> = Promise.resolve();
  #verifiedAt = performance.now();

  private constructor(
    private readonly session: ServiceSession,
    private readonly feeds: Map<string, Feed>,
    private sequence: number,
    private readonly confirmLease: () => Promise<void>,
  ) {}

  /** Withdraws the feeds of other versions, since from now on events meet this version's mappers. */
  static async open(
    session: ServiceSession,
    intakes: Intake[],
    confirmLease: () => Promise<void>,
  ): Promise<FeedKeeper> {
    const stored = await session.records.get<[string, Feed][]>(FEEDS_KEY);
    const feeds = new Map(stored?.value);
    const keeper = new FeedKeeper(session, feeds, stored?.sequence ?? 0, confirmLease);
    const outdated = [...feeds].filter(
      ([name, feed]) => !intakes.some(({ fn }) => fn.name === name && fn.version === feed.version),
    );
    for (const [name] of outdated) feeds.delete(name);
    if (outdated.length > 0) await keeper.#save();
    for (const [name] of outdated) await session.records.purge(indexesOfFunction(name));
    for (const { fn, indexes } of intakes) indexes.build = feeds.get(fn.name)?.build;
    return keeper;
  }

  /** Ends a function's feed, before the cursor passes a change that it could not follow. */
  async withdraw(intake: Intake): Promise<void> {
    intake.blindSpots++;
    if (this.feeds.delete(intake.fn.name)) await this.#save();
  }

  /** Keeps a function's feed true until the signal aborts. */
  async keep(intake: Intake, signal: AbortSignal, working: () => void): Promise<void> {
    const { directory } = this.session;
    while (!signal.aborted) {
      const basis = this.#basisOf(intake);
      if (basis && basis !== this.feeds.get(intake.fn.name)?.basis) {
        await this.#rebuild(intake, basis, signal);
        continue;
      }
      // A missing kind has a check of its own.
      if (basis || [...intake.watchIds].every((id) => this.lineages.has(intake.cursorOf(id)))) working();
      await directory.refreshed.wait(signal);
    }
  }

  async #rebuild(intake: Intake, basis: string, signal: AbortSignal): Promise<void> {
    const { fn, indexes, blindSpots } = intake;
    const build = randomBytes(6).toString("hex");
    const lacking = cachedUses(fn).flatMap(({ watchId }) => (this.session.directory.available(watchId) ? [] : watchId));
    if (fn.indexes.length > 0) {
      if (this.feeds.delete(fn.name)) await this.#save();
      await indexes.restart(build);
      // Events are filed meanwhile. At worst the scan files an older version too, which lookups see through.
      for (const { kind, watchId } of new Set(fn.indexes.map((index) => useOf(fn, index.kind)))) {
        for await (const { changes } of this.session.store.scan(kind, signal)) {
          await indexes.file(
            watchId,
            changes.filter(({ type }) => type !== "deleted"),
          );
        }
      }
    }
    if (intake.blindSpots !== blindSpots) return;
    this.feeds.set(fn.name, { version: fn.version, basis, lacking, build });
    await this.#save();
  }

  /** Undefined while the function cannot run. */
  #basisOf(intake: Intake): string | undefined {
    const { fn, watchIds } = intake;
    const { directory } = this.session;
    const uses = cachedUses(fn);
    const lineages = [...watchIds].map((id) => this.lineages.get(intake.cursorOf(id)));
    if (lineages.includes(undefined) || !uses.every((use) => directory.satisfies(use.watchId, use.optional))) return;
    const caches = uses.map(({ watchId }) => directory.available(watchId) && directory.checkpoint(watchId)?.lineage);
    return digest(JSON.stringify([lineages, caches]));
  }

  /** After one failure all further saves fail, so that the enqueuer starts again from what is stored. */
  #save(): Promise<unknown> {
    return (this.#saving = this.#saving.then(async () => {
      await this.confirmLease();
      const sequence = await this.session.records.swap(FEEDS_KEY, this.sequence, [...this.feeds]);
      if (sequence === undefined) throw new Error("another replica has changed the feeds");
      this.sequence = sequence;
    }));
  }

  /**
   * Rejects once a save has failed, or has been lost: a NATS cluster can elect a node that lacks it, and functions
   * would then wait for their feeds for ever.
   */
  verify(): Promise<unknown> {
    if (performance.now() - this.#verifiedAt < VERIFY_EVERY_MS) return this.#saving;
    this.#verifiedAt = performance.now();
    return (this.#saving = this.#saving.then(async () => {
      const stored = await this.session.records.get(FEEDS_KEY);
      if ((stored?.sequence ?? 0) !== this.sequence) throw new Error("NATS no longer holds the feeds that were saved");
    }));
  }
}
