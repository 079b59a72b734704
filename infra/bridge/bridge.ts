import { isDeepStrictEqual } from "node:util";
import { formatKind, messageOf, type Kind } from "../../shared/index.ts";
import { vouchFor } from "../leases/member.ts";
import { supervise } from "../loops/supervise.ts";
import { createController, together } from "../loops/waiting.ts";
import { textOf } from "../nats/bus.ts";
import type { Delivery } from "../nats/pull.ts";
import type { Stored } from "../nats/stream.ts";
import type { Session } from "../session.ts";
import { REGISTRY, type Registration } from "../state/registry.ts";
import { Contact } from "./contact.ts";
import { keepTidy, TOMBSTONES_LAST_MS } from "./janitor.ts";
import { Reflector, type ReflectorContext } from "./reflector.ts";
import { parseRegistration, wantedWatches } from "./wanted.ts";

export interface BridgeOptions {
  watchSilenceMs?: number;
  tombstonesLastMs?: number;
}

interface RunningWatch {
  kind: Kind;
  stop: AbortController;
  done: Promise<void>;
  contact: Contact;
  mark: string;
}

/** Keeps one watch running for each kind in the registry, until the signal aborts. */
export async function runBridge(session: Session, options: BridgeOptions, signal: AbortSignal): Promise<void> {
  const { api, platform, telemetry, member } = session;
  const { control, events, state } = platform;
  const running = new Map<string, RunningWatch>();
  let eventsEnd: number | undefined;
  let wanted: ReadonlyMap<string, Kind> | undefined;

  function start(id: string, kind: Kind, end: number): RunningWatch {
    const stop = createController();
    const contact = new Contact();
    const name = `watch/${formatKind(kind)}${kind.projection === "metadata" ? "/metadata" : ""}`;
    const context: ReflectorContext = {
      api,
      platform,
      telemetry,
      eventsEnd: end,
      contact,
      confirmLease: () => member.confirm(stop.signal),
      silenceMs: options.watchSilenceMs ?? 30_000,
    };
    const done = (running.get(id)?.done ?? Promise.resolve()).then(() =>
      supervise(name, telemetry, stop.signal, (working, failing) =>
        new Reflector(kind, context, (problem) => (problem ? failing(problem) : working())).run(stop.signal),
      ),
    );
    return { kind, stop, done, contact, mark: vouchFor(id) };
  }

  function align(registrations: Iterable<Registration>, end: number): void {
    wanted = wantedWatches(registrations);
    for (const [id, watch] of running) if (!isDeepStrictEqual(watch.kind, wanted.get(id))) watch.stop.abort();
    for (const [id, kind] of wanted) {
      if (running.get(id)?.stop.signal.aborted !== false)
        running.set(id, start(id, kind, running.has(id) ? Infinity : end));
    }
  }

  async function followRegistry(scope: AbortSignal, working: () => void): Promise<void> {
    eventsEnd ??= (await events.info()).state.last_seq;
    const registry = new Map<string, Stored<Registration>>();
    let after = 0;
    const note = (batch: Delivery[]): void => {
      for (const entry of batch) {
        const key = control.keyOf(entry);
        const report = (error: unknown): void =>
          telemetry.log.warn({ key, error: messageOf(error) }, "ignored what is unusable in a registration");
        registry.set(key, { value: parseRegistration(textOf(entry.data), report), sequence: (after = entry.sequence) });
      }
    };
    // Nothing starts before all is read, since any registration may declare a field secret.
    for await (const batch of control.scan(REGISTRY, scope)) note(batch);
    for await (const batch of control.tail(REGISTRY, scope, { after })) {
      note(batch);
      align(
        [...registry.values()].map(({ value }) => value),
        eventsEnd,
      );
      working();
      for (const [key, { value, sequence }] of registry) {
        // A service whose functions have only schedules wants no watch.
        if (wantedWatches([value]).size === 0 && !value.functions)
          await control.remove(sequence).then(() => registry.delete(key));
      }
    }
  }

  /** Only a bridge that still holds its lease, and has read the registry, knows what nobody wants. */
  async function isWanted(id: string, scope: AbortSignal): Promise<boolean> {
    await member.confirm(scope);
    return wanted?.has(id) ?? true;
  }

  member.vouches = () => [...running.values()].flatMap(({ contact, mark }) => (contact.isFresh ? mark : []));
  await supervise("bridge", telemetry, signal, (working) =>
    together(signal, [
      (scope) => followRegistry(scope, working),
      (scope) => keepTidy(state, (id) => isWanted(id, scope), options.tombstonesLastMs ?? TOMBSTONES_LAST_MS, scope),
    ]),
  );
  member.vouches = undefined;
  for (const { stop } of running.values()) stop.abort();
  await Promise.all([...running.values()].map(({ done }) => done));
}
