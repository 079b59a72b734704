import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { Bell, createController, pause } from "../loops/waiting.ts";
import type { Stream } from "../nats/stream.ts";
import { digest, token } from "../nats/subjects.ts";
import type { Health } from "../telemetry/health.ts";

const BEAT_MS = 250;
/** How long after sending a heartbeat that was stored a member may act. */
const VALID_MS = 1600;
/** How long the others wait for the next one. The margin covers clocks that run at different rates. */
export const EXPIRY_MS = 1800;

const MOST_SETBACKS = 12;
const MOST_PROBLEMS = 20;
const EVICTED = "evicted";

export interface Pulse {
  /** What is wrong with the member, for `watchbill status`. */
  problems: string[];
  /** From the bridge: the watches whose cache no restore of etcd can have undone, each as `vouchFor` gives it. */
  vouches?: string[];
}

export type Heartbeat = Pulse | typeof EVICTED;

/** Short, since a heartbeat is stored four times a second. */
export function vouchFor(watchId: string): string {
  return digest(watchId, 10);
}

export function heartbeatKey(memberId: string): string {
  return `member.${memberId}`;
}

/**
 * This process's one heartbeat, on which all its leases rest.
 *
 * Each heartbeat replaces exactly the one before it. To take over from a silent member, another replaces that
 * heartbeat first; so either the silent one renews or the other takes over, never both. Only intervals on each
 * process's own clock are compared. While NATS cannot store heartbeats nobody acts and nobody is evicted.
 */
export class Member {
  readonly id = `${token(hostname()).slice(0, 48)}-${process.pid}-${randomBytes(3).toString("hex")}`;
  /** Rings after each stored heartbeat. */
  readonly beat = new Bell();
  /** Called when the lease has run out unrenewed. It may still be renewed later. */
  onLapse: (() => void) | undefined;
  vouches: (() => string[]) | undefined;
  readonly #control: Stream;
  readonly #health: Health;
  readonly #peers = new Map<string, { sequence: number; since: number }>();
  readonly #evicted = createController();
  #sequence = 0;
  #setbacks = 0;
  #validUntil = 0;

  constructor(control: Stream, health: Health) {
    this.#health = health;
    this.#control = control;
  }

  /** Aborts once this member holds nothing and never will again. */
  get evicted(): AbortSignal {
    return this.#evicted.signal;
  }

  get valid(): boolean {
    return performance.now() < this.#validUntil;
  }

  /** Resolves when it is safe to act; throws if the member is evicted or the signal aborts first. */
  async confirm(signal: AbortSignal): Promise<void> {
    while (!this.valid && !this.evicted.aborted && !signal.aborted) await this.beat.wait(signal);
    this.evicted.throwIfAborted();
    if (!this.valid) signal.throwIfAborted();
  }

  /** Beats until the signal aborts, and throws if the member is evicted. */
  async live(signal: AbortSignal, report: (problem?: Error) => void): Promise<void> {
    try {
      while (!signal.aborted) {
        const renewed = await this.#renew().catch((error: Error) => error);
        if (renewed === false) {
          // If NATS was rewound, that sequence now belongs to something else, which `leave` must not remove.
          this.#sequence = 0;
          throw new Error("this replica was taken for dead, and has lost its leases");
        }
        if (renewed === true) report();
        else if (performance.now() + BEAT_MS >= this.#validUntil) {
          this.#validUntil = 0;
          report(renewed);
          this.onLapse?.();
        }
        await pause(BEAT_MS, signal);
      }
    } finally {
      this.#validUntil = 0;
      this.#evicted.abort(new Error("the replica has lost its lease"));
      this.beat.ring();
    }
  }

  /** Tells the others that there is nothing to wait for. Call it only when all work has ended. */
  async leave(): Promise<void> {
    if (this.#sequence > 0) await this.#control.remove(this.#sequence);
  }

  /** Looks at a peer once, and evicts it if it has been silent for too long. True if it is certainly gone. */
  async isGone(peer: string): Promise<boolean> {
    const key = heartbeatKey(peer);
    const heartbeat = await this.#control.get<Heartbeat>(key);
    if (heartbeat && heartbeat.value !== EVICTED) {
      const seen = this.#peers.get(peer);
      if (seen?.sequence !== heartbeat.sequence) {
        this.#peers.set(peer, { sequence: heartbeat.sequence, since: performance.now() });
        return false;
      }
      if (performance.now() - seen.since < EXPIRY_MS) return false;
    }
    const fence = await this.#control.swap(key, heartbeat?.sequence ?? 0, EVICTED);
    if (fence === undefined) return false;
    await this.#control.remove(fence);
    this.#peers.delete(peer);
    return true;
  }

  async #renew(): Promise<boolean> {
    const key = heartbeatKey(this.id);
    const pulse: Pulse = { problems: this.#health.problems().slice(0, MOST_PROBLEMS), vouches: this.vouches?.() };
    const sentAt = performance.now();
    const patienceMs = Math.max(this.#validUntil - sentAt, 2 * BEAT_MS);
    let sequence: number | undefined;
    try {
      sequence = await this.#control.swap(key, this.#sequence, pulse, Math.ceil(patienceMs));
    } finally {
      // The others could not be heard either, if the trouble was with NATS.
      if (sequence === undefined || performance.now() - sentAt > 2 * BEAT_MS) this.#peers.clear();
    }
    if (sequence === undefined) {
      // An earlier heartbeat may have been stored although its reply was lost.
      const stored = await this.#control.get<Heartbeat>(key);
      if (!stored || stored.value === EVICTED) return false;
      if (stored.sequence <= this.#sequence) {
        // NATS has been rewound, unless this is a cluster's new leader, which answers before it has caught up.
        if (this.#control.replicas === 1 || ++this.#setbacks > MOST_SETBACKS) return false;
        throw new Error("NATS does not show the last heartbeat");
      }
      this.#sequence = stored.sequence;
      return this.#renew();
    }
    this.#setbacks = 0;
    this.#sequence = sequence;
    this.#validUntil = sentAt + VALID_MS;
    this.beat.ring();
    return true;
  }
}
