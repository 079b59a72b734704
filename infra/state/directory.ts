import { formatKind, type Kind } from "../../shared/index.ts";
import { vouchFor } from "../leases/member.ts";
import { holderPulse } from "../leases/roster.ts";
import { Bell, pause } from "../loops/waiting.ts";
import type { Stream } from "../nats/stream.ts";
import type { Health } from "../telemetry/health.ts";
import type { Checkpoint } from "./checkpoint.ts";
import type { Store } from "./store.ts";

/** While something is awaited, it is looked for this often, for so long. */
const EAGER = { everyMs: 50, forMs: 10_000 };
const AT_REST_MS = 1000;
const BRIDGE_SILENCE_MS = 3000;
const UNVOUCHED = "functions wait until a bridge has checked it against the API server";

/** This process's picture of the watches that it depends on. */
export class Directory {
  /** Rings after each look. */
  readonly refreshed = new Bell();
  readonly #checkpoints = new Map<string, Checkpoint | undefined>();
  readonly #steadySince = new Map<string, number>();
  /** As of the last time that its heartbeat was seen to move. One that is merely there may be a dead bridge's last. */
  #bridge = { vouched: new Set<string>(), aliveAt: -Infinity };

  constructor(
    private readonly store: Store,
    private readonly control: Stream,
    private readonly uses: ReadonlyMap<string, { kind: Kind; optional?: boolean }>,
  ) {}

  checkpoint(watchId: string): Checkpoint | undefined {
    return this.#checkpoints.get(watchId);
  }

  /** Whether the kind is served and its cache has synced. */
  available(watchId: string): boolean {
    return this.checkpoint(watchId)?.served === true;
  }

  /** Whether a function with this need can run. None waits for another cluster, which may never answer. */
  satisfies(watchId: string, optional: boolean | undefined): boolean {
    if (this.uses.get(watchId)?.kind.cluster) return true;
    return this.available(watchId) || (!!optional && this.checkpoint(watchId)?.served === false);
  }

  /** Whether the cache may hold what a restore of etcd has undone: no living bridge says otherwise. */
  mayBeUndone(watchId: string): boolean {
    if (!this.available(watchId) || this.uses.get(watchId)?.kind.cluster) return false;
    return !this.#hearsBridge() || !this.#bridge.vouched.has(watchId);
  }

  /** Whether a function that caches these kinds must wait for that to be ruled out. */
  holdsBack(uses: readonly { watchId: string }[]): boolean {
    return uses.some(({ watchId }) => this.mayBeUndone(watchId));
  }

  /** A new one appears whenever one of these kinds has been listed from what may be a restored etcd. */
  erasOf(uses: readonly { watchId: string }[]): string[] {
    return uses.flatMap(({ watchId }) => this.checkpoint(watchId)?.era ?? []);
  }

  /** For how many milliseconds the watch and the bridge have been seen to work without a break. */
  steadyFor(watchId: string): number {
    const now = performance.now();
    return now - (this.#steadySince.get(watchId) ?? now);
  }

  async refresh(): Promise<void> {
    await this.#readCheckpoints();
    this.refreshed.ring();
  }

  /** Keeps the picture current, and fails a health check for each watch that has stopped. */
  async follow(health: Health, signal: AbortSignal, working: () => void): Promise<void> {
    const checks = [...this.uses].map(([id, use]) => ({
      id,
      use,
      mark: vouchFor(id),
      check: health.register(`cache/${formatKind(use.kind)}`),
    }));
    const bridge = health.register("bridge-alive");
    let settledAt = performance.now();
    let last: { sequence?: number; askedAt: number } | undefined;
    try {
      while (!signal.aborted) {
        const askedAt = performance.now();
        const pulse = await holderPulse(this.control, "bridge");
        // Afterwards, so that they show all that is vouched for.
        await this.#readCheckpoints();
        working();
        if (last && typeof pulse?.value === "object" && pulse.sequence !== last.sequence) {
          // The first heartbeat after a silence may have been held up, or come from a process that has just thawed.
          const wasSilent = this.#bridge.aliveAt > -Infinity && !this.#hearsBridge();
          const { vouches = [] } = wasSilent ? {} : pulse.value;
          const vouched = new Set(checks.flatMap(({ id, mark }) => (vouches.includes(mark) ? id : [])));
          this.#bridge = { vouched, aliveAt: last.askedAt };
        }
        last = { sequence: pulse?.sequence, askedAt };
        this.refreshed.ring();
        const bridged = this.#hearsBridge();
        if (bridged) bridge.pass();
        else bridge.fail("no bridge is running");
        for (const { id, use, check } of checks) {
          const { served, problem } = this.checkpoint(id) ?? {};
          const works = served ? !problem && !this.mayBeUndone(id) : use.optional && served === false;
          if (works) check.pass();
          else check.fail(problem ?? (served ? UNVOUCHED : "not synced yet"));
          if (!works || !bridged) this.#steadySince.delete(id);
          else if (!this.#steadySince.has(id)) this.#steadySince.set(id, performance.now());
        }
        const isAwaited = (id: string): boolean => this.checkpoint(id)?.served === undefined || this.mayBeUndone(id);
        const isSettled = bridged && !checks.some(({ id }) => isAwaited(id));
        if (isSettled) settledAt = performance.now();
        await pause(!isSettled && performance.now() - settledAt < EAGER.forMs ? EAGER.everyMs : AT_REST_MS, signal);
      }
    } finally {
      this.#steadySince.clear();
      for (const { check } of [...checks, { check: bridge }]) check.remove();
    }
  }

  async #readCheckpoints(): Promise<void> {
    await Promise.all(
      [...this.uses].map(async ([id, { kind }]) => this.#checkpoints.set(id, await this.store.checkpoint(kind))),
    );
  }

  #hearsBridge(): boolean {
    return performance.now() - this.#bridge.aliveAt < BRIDGE_SILENCE_MS;
  }
}
