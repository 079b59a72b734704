import { isDeepStrictEqual } from "node:util";
import { supervise } from "../loops/supervise.ts";
import { Bell, createController, onAbort, pause } from "../loops/waiting.ts";
import type { Stream } from "../nats/stream.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";
import { EXPIRY_MS, type Member } from "./member.ts";
import { newRoster, revise, rosterKey, shareOf, type Roster } from "./roster.ts";

const TURN_MS = 200;
const ALONE_TURN_MS = 1000;
const LEAVE_WITHIN_MS = 3000;

export interface Lease {
  slot: number;
  /** The last holder crashed or was cut off. */
  abandoned: boolean;
  /** Aborts when it is time to hand over. The lease lasts until `hold` returns, unless the member is evicted. */
  ending: AbortSignal;
  /** The versions that the job's members run, as last seen. */
  versions(): string[];
}

export interface Job {
  name: string;
  slots: number;
  version?: string;
  /** While this says no, the member leaves its share to the others. */
  able?(): boolean;
  /** Works on a slot until the lease is ending. Resolves to false if it leaves work half done. It must not throw. */
  hold(lease: Lease): Promise<boolean | void>;
}

/** Takes part in a job until `stop` aborts or the member is evicted, and then hands its slots back. */
export async function share(
  job: Job,
  { control, member, telemetry }: { control: Stream; member: Member; telemetry: Telemetry },
  stop: AbortSignal,
): Promise<void> {
  const key = rosterKey(job.name);
  const held = new Map<number, { ending: AbortController; done: Promise<void> }>();
  const released = new Map<number, boolean>();
  const wake = new Bell();
  const finished = createController();
  let roster: Roster = { members: [], slots: [] };
  let news = false;
  let missingSince: number | undefined;

  const nudge = (): void => {
    news = true;
    wake.ring();
  };

  function take(slot: number, abandoned: boolean): void {
    const ending = createController();
    const versions = (): string[] => roster.members.map(({ version }) => version);
    const done = job.hold({ slot, abandoned, ending: ending.signal, versions }).then((inOrder) => {
      held.delete(slot);
      released.set(slot, inOrder !== false);
      nudge();
    });
    held.set(slot, { ending, done });
    if (stop.aborted || member.evicted.aborted) ending.abort();
  }

  async function takeTurn(): Promise<void> {
    const stored = await control.get<Roster>(key);
    // Without a roster, NATS may have been wiped under replicas whose leases have yet to run out.
    if (!stored && performance.now() - (missingSince ??= performance.now()) < EXPIRY_MS) return;
    const before = stored?.value ?? newRoster(job.slots);
    const peers = new Set([
      ...before.members.map(({ id }) => id),
      ...before.slots.flatMap(({ holder }) => holder ?? []),
    ]);
    peers.delete(member.id);
    const gone = new Set<string>();
    await Promise.all([...peers].map(async (peer) => (await member.isGone(peer)) && gone.add(peer)));

    const giving = new Map(released);
    const staying = !stop.aborted && (job.able?.() ?? true);
    const intent = { id: member.id, version: job.version ?? "", staying, gone, released: giving };
    const after = revise(before, intent);
    if (!isDeepStrictEqual(after, stored?.value) && !(await control.swap(key, stored?.sequence ?? 0, after))) {
      return nudge();
    }
    roster = after;
    for (const slot of giving.keys()) released.delete(slot);
    let keep = shareOf(after, member.id);
    after.slots.forEach(({ holder, abandoned = false }, slot) => {
      if (holder !== member.id || released.has(slot)) return held.get(slot)?.ending.abort();
      if (!held.has(slot)) take(slot, abandoned);
      if (keep-- <= 0) held.get(slot)?.ending.abort();
    });
  }

  const allDone = async (): Promise<void> => {
    for (const { ending } of held.values()) ending.abort();
    await Promise.all([...held.values()].map(({ done }) => done));
  };
  const unsubscribe = control.bus.subscribe(control.prefix + key, nudge);
  const unlinkEviction = onAbort(member.evicted, () => finished.abort());
  const unlinkStop = onAbort(stop, () => {
    nudge();
    // With NATS down there is nobody to hand over to.
    void allDone()
      .then(() => pause(LEAVE_WITHIN_MS, finished.signal))
      .then(() => finished.abort());
  });
  await supervise(`lease/${job.name}`, telemetry, finished.signal, async (working) => {
    while (!finished.signal.aborted) {
      news = false;
      const leaving = stop.aborted && held.size === 0;
      await member.confirm(finished.signal);
      await takeTurn();
      if (roster.slots.length > 0) working();
      if (leaving && !news && held.size === 0) return;
      if (!news)
        await wake.wait(
          finished.signal,
          roster.members.length === 1 && held.size === job.slots ? ALONE_TURN_MS : TURN_MS,
        );
    }
  });
  finished.abort();
  for (const cancel of [unsubscribe, unlinkEviction, unlinkStop]) cancel();
  await allDone();
}
