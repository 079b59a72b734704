import { isDeepStrictEqual } from "node:util";
import { formatKind, type Kind } from "../../shared/index.ts";
import { supervise } from "../loops/supervise.ts";
import { createController, together } from "../loops/waiting.ts";
import type { Session } from "../session.ts";
import { REGISTRY, type Registration } from "../state/registry.ts";
import { keepTidy, TOMBSTONES_LAST_MS } from "./janitor.ts";
import { Reflector, type ReflectorContext } from "./reflector.ts";
import { wantedWatches } from "./wanted.ts";

export interface BridgeOptions {
  watchSilenceMs?: number;
  tidyEveryMs?: number;
}

interface RunningWatch {
  kind: Kind;
  stop: AbortController;
  done: Promise<void>;
}

/** Keeps one watch running for each kind in the registry, until the signal aborts. */
export async function runBridge(session: Session, options: BridgeOptions, signal: AbortSignal): Promise<void> {
  const { api, platform, telemetry, member } = session;
  const { control, events, state } = platform;
  const running = new Map<string, RunningWatch>();
  let eventsEnd: number | undefined;

  function start(id: string, kind: Kind, end: number): RunningWatch {
    const stop = createController();
    const name = `watch/${formatKind(kind)}${kind.projection === "metadata" ? "/metadata" : ""}`;
    const context: ReflectorContext = {
      api,
      platform,
      telemetry,
      eventsEnd: end,
      confirmLease: () => member.confirm(stop.signal),
      silenceMs: options.watchSilenceMs ?? 30_000,
    };
    const done = (running.get(id)?.done ?? Promise.resolve()).then(() =>
      supervise(name, telemetry, stop.signal, async (working, failing) => {
        try {
          await new Reflector(kind, context, (problem) => (problem ? failing(problem) : working())).run(stop.signal);
        } finally {
          // From now on the checkpoint speaks of events that this bridge wrote.
          context.eventsEnd = Infinity;
        }
      }),
    );
    return { kind, stop, done };
  }

  function align(registrations: Iterable<Registration>, end: number): void {
    const wanted = wantedWatches(registrations);
    for (const [id, watch] of running) if (!isDeepStrictEqual(watch.kind, wanted.get(id))) watch.stop.abort();
    for (const [id, kind] of wanted) {
      if (running.get(id)?.stop.signal.aborted !== false)
        running.set(id, start(id, kind, running.has(id) ? Infinity : end));
    }
  }

  async function followRegistry(scope: AbortSignal, working: () => void): Promise<void> {
    eventsEnd ??= (await events.info()).state.last_seq;
    const registry = await control.entries<Registration>(REGISTRY, scope);
    const after = Math.max(0, ...[...registry.values()].map(({ sequence }) => sequence));
    for await (const batch of control.tail(REGISTRY, scope, { after })) {
      for (const entry of batch) registry.set(control.keyOf(entry), { value: entry.json(), sequence: entry.sequence });
      align(
        [...registry.values()].map(({ value }) => value),
        eventsEnd,
      );
      working();
      for (const [key, { value, sequence }] of registry) {
        if (wantedWatches([value]).size === 0) await control.remove(sequence).then(() => registry.delete(key));
      }
    }
  }

  const isWanted = (id: string): boolean => running.get(id)?.stop.signal.aborted === false;
  await supervise("bridge", telemetry, signal, (working) =>
    together(signal, [
      (scope) => followRegistry(scope, working),
      (scope) => keepTidy(state, isWanted, options.tidyEveryMs ?? TOMBSTONES_LAST_MS, scope),
    ]),
  );
  for (const { stop } of running.values()) stop.abort();
  await Promise.all([...running.values()].map(({ done }) => done));
}
