import type { Stored, Stream } from "../nats/stream.ts";
import { heartbeatKey, type Heartbeat } from "./member.ts";

export interface Slot {
  holder?: string;
  /** The last holder did not hand over, so some of its work may be half done. */
  abandoned?: boolean;
}

/** Who shares a job, oldest first, and who holds each of its slots. Every change is a compare-and-swap. */
export interface Roster {
  members: { id: string; version: string }[];
  slots: Slot[];
}

export function rosterKey(job: string): string {
  return `roster.${job}`;
}

/** An earlier roster may have been lost, so nothing says that the slots were left in order. */
export function newRoster(slots: number): Roster {
  return { members: [], slots: Array.from({ length: slots }, () => ({ abandoned: true })) };
}

/** How many slots a member should hold. Older members get the remainder, so a newcomer moves as little as it can. */
export function shareOf({ members, slots }: Roster, memberId: string): number {
  const rank = members.findIndex(({ id }) => id === memberId);
  if (rank < 0) return 0;
  return Math.floor(slots.length / members.length) + (rank < slots.length % members.length ? 1 : 0);
}

export interface Intent {
  id: string;
  version: string;
  staying: boolean;
  gone: ReadonlySet<string>;
  /** Slots that this member has finished with, and whether it left them in order. */
  released: ReadonlyMap<number, boolean>;
}

/** The roster after one member's turn: it joins or leaves, clears away the dead, releases, and claims its share. */
export function revise(roster: Roster, { id, version, staying, gone, released }: Intent): Roster {
  const members = roster.members.filter((member) => !gone.has(member.id) && (staying || member.id !== id));
  if (staying && !members.some((member) => member.id === id)) members.push({ id, version });
  const slots = roster.slots.map((slot, index): Slot => {
    if (slot.holder === id && released.has(index)) return released.get(index) ? {} : { abandoned: true };
    return slot.holder && gone.has(slot.holder) ? { abandoned: true } : { ...slot };
  });
  let wanted = shareOf({ members, slots }, id) - slots.filter(({ holder }) => holder === id).length;
  for (const slot of slots) if (!slot.holder && wanted-- > 0) slot.holder = id;
  return { members, slots };
}

/** The last heartbeat of whoever holds a job's first slot. Its sequence rises for as long as they live. */
export async function holderPulse(control: Stream, job: string): Promise<Stored<Heartbeat> | undefined> {
  const holder = (await control.get<Roster>(rosterKey(job)))?.value.slots[0]?.holder;
  return holder ? control.get<Heartbeat>(heartbeatKey(holder)) : undefined;
}
