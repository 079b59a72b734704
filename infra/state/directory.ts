import { formatKind, type Kind } from "../../shared/index.ts";
import { holderPulse } from "../leases/roster.ts";
import { Bell, pause } from "../loops/waiting.ts";
import type { Stream } from "../nats/stream.ts";
import type { Health } from "../telemetry/health.ts";
import type { Checkpoint } from "./checkpoint.ts";
import type { Store } from "./store.ts";

const WHILE_STARTING_MS = 50;
const AT_REST_MS = 1000;
const BRIDGE_SILENCE_MS = 3000;

/** This process's picture of the watches that it depends on. */
export class Directory {
  /** Rings after each look. */
  readonly refreshed = new Bell();
  readonly #checkpoints = new Map<string, Checkpoint | undefined>();
  readonly #steadySince = new Map<string, number>();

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

  /** For how many milliseconds the watch and the bridge have been seen to work without a break. */
  steadyFor(watchId: string): number {
    const now = performance.now();
    return now - (this.#steadySince.get(watchId) ?? now);
  }

  async refresh(): Promise<void> {
    await Promise.all(
      [...this.uses].map(async ([id, { kind }]) => this.#checkpoints.set(id, await this.store.checkpoint(kind))),
    );
    this.refreshed.ring();
  }

  /** Keeps the picture current, and fails a health check for each watch that has stopped. */
  async follow(health: Health, signal: AbortSignal, working: () => void): Promise<void> {
    const checks = [...this.uses].map(([id, use]) => ({
      id,
      use,
      check: health.register(`cache/${formatKind(use.kind)}`),
    }));
    const bridge = health.register("bridge-alive");
    const started = performance.now();
    let pulse: { sequence?: number; at: number } = { at: started };
    try {
      while (!signal.aborted) {
        const [sequence] = await Promise.all([holderPulse(this.control, "bridge"), this.refresh()]);
        working();
        if (sequence !== undefined && sequence !== pulse.sequence) pulse = { sequence, at: performance.now() };
        const bridged = pulse.sequence && performance.now() - pulse.at < BRIDGE_SILENCE_MS;
        if (bridged) bridge.pass();
        else bridge.fail("no bridge is running");
        for (const { id, use, check } of checks) {
          const { served, problem } = this.checkpoint(id) ?? {};
          const works = served ? !problem : use.optional && served === false;
          if (works) check.pass();
          else check.fail(problem ?? "not synced yet");
          if (!works || !bridged) this.#steadySince.delete(id);
          else if (!this.#steadySince.has(id)) this.#steadySince.set(id, performance.now());
        }
        const starting = !pulse.sequence || checks.some(({ id }) => this.checkpoint(id)?.served === undefined);
        await pause(starting && performance.now() - started < 10_000 ? WHILE_STARTING_MS : AT_REST_MS, signal);
      }
    } finally {
      this.#steadySince.clear();
      for (const { check } of [...checks, { check: bridge }]) check.remove();
    }
  }
}
