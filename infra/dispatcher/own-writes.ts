import type { Key } from "../../shared/index.ts";
import { hasEffect, type WriteRecord } from "../host/protocol.ts";
import { transitionOf, type EventCause } from "./work.ts";

/** How long a write that the cache shows is kept, in case its event is still on its way. */
const ECHO_WAIT_MS = 10_000;

/** A write whose event has not been seen yet. */
export interface Mark {
  object: string;
  key: Key;
  uid?: string;
  from?: string;
  to?: string;
  /** The event that would be nothing but this write. */
  echo?: string;
  /** Since when the cache is known to be at least this new. */
  shownAt?: number;
}

/** Names a change as one watch sees it. */
export function echoOf({ object, transition }: Pick<EventCause, "object" | "transition">): string {
  return `${object} ${transition}`;
}

/** One key's recent writes: which reads must bypass the cache (G3), and which events must not wake it (G4). */
export class OwnWrites {
  marks: Mark[] = [];

  /** `expect` is told of each echo that this key begins or ceases to expect. */
  constructor(private readonly expect: (echo: string, expected: boolean) => void) {}

  get unconfirmed(): Mark[] {
    return this.marks.filter(({ shownAt }) => !shownAt);
  }

  add(write: WriteRecord): void {
    const { object, key, uid, from, to, effect } = write;
    if (!hasEffect(write)) return;
    const isCertain = effect === "changed" || effect === "deleted";
    const echo = isCertain ? echoOf({ object, transition: transitionOf(uid, from, to) }) : undefined;
    this.adopt({ object, key, uid, from, to, echo });
  }

  adopt(mark: Mark): void {
    // Once the cache shows the last write to an object, it is past the earlier ones.
    for (const earlier of this.marks) if (earlier.object === mark.object) earlier.shownAt ??= Date.now();
    this.marks.push(mark);
    if (mark.echo) this.expect(mark.echo, true);
  }

  /** Whether an event is the echo of one of these writes, which is thereby confirmed. */
  absorb(event: EventCause): boolean {
    const heard = echoOf(event);
    const count = this.marks.length;
    this.#drop(({ echo }) => echo === heard);
    return this.marks.length < count;
  }

  forgetOld(): void {
    this.#drop(({ shownAt }) => !!shownAt && Date.now() - shownAt >= ECHO_WAIT_MS);
  }

  clear(): void {
    this.#drop(() => true);
  }

  #drop(isDone: (mark: Mark) => boolean): void {
    this.marks = this.marks.filter((mark) => {
      if (!isDone(mark)) return true;
      if (mark.echo) this.expect(mark.echo, false);
      return false;
    });
  }
}
