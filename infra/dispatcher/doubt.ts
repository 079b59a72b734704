import { cachedUses, type Declared } from "../host/declarations.ts";
import type { Directory } from "../state/directory.ts";
import type { KeyRecord } from "./ledger.ts";

/**
 * Nobody knows a dead replica's last writes, so a key that has run in its place reads live until its watches have
 * worked for this long. That is well over the time in which a watch that has gone silent is noticed.
 */
const DOUBT_MS = 60_000;

/** What a key cannot be sure of, because of runs that this replica has not seen end. */
export class Doubt {
  /** A dead replica may have been running this key. */
  suspect = false;
  /** A run that may still be going: the last holder's, or one whose reply was lost. */
  busy: KeyRecord["busy"];
  busyUntil = 0;
  #liveSince: number | undefined;

  constructor(stored?: KeyRecord) {
    if (stored?.doubt) this.readLive();
    if (stored?.busy) this.waitOut(stored.busy.run, Date.now() + stored.busy.ms);
  }

  get readsLive(): boolean {
    return this.#liveSince !== undefined;
  }

  readLive(): void {
    this.#liveSince = Date.now();
  }

  waitOut(run: string, until: number): void {
    if (this.busy && this.busyUntil > until) return;
    this.busy = { run, ms: until - Date.now() };
    this.busyUntil = until;
  }

  /** Ends what is over, and gives the earliest time at which live reads can be. */
  review(fn: Declared, directory: Pick<Directory, "steadyFor">, now: number): number {
    if (this.busy && now >= this.busyUntil) [this.busy, this.suspect] = [undefined, true];
    if (this.#liveSince === undefined) return Infinity;
    const steady = cachedUses(fn).map(({ watchId }) => directory.steadyFor(watchId));
    const left = DOUBT_MS - Math.min(now - this.#liveSince, ...steady);
    if (left > 0) return now + left;
    this.#liveSince = undefined;
    return Infinity;
  }
}
