import { formatKind } from "../../shared/index.ts";
import { share, type Lease } from "../leases/share.ts";
import { supervise } from "../loops/supervise.ts";
import { aborted, createController, onAbort, pause } from "../loops/waiting.ts";
import { watchId } from "../nats/subjects.ts";
import type { ServiceSession } from "../session.ts";
import { registrationKey, type Registration } from "../state/registry.ts";
import { Courier } from "./courier.ts";
import { DeadLetters } from "./dead-letters.ts";
import { Destination } from "./destination.ts";
import { Place } from "./place.ts";
import { ALL_CURSORS, parseCursorKey, SINK_SLOTS, sinkCursorKey, sinksJob, slotOf, subscribe } from "./records.ts";
import { serveRedeliveries } from "./redelivery.ts";
import { Subscription } from "./subscription.ts";

const TEND_EVERY_MS = 2000;

/** This replica's part in delivering to a service's sinks, until `stop` aborts or the replica is evicted. */
export async function runSinks(session: ServiceSession, stop: AbortSignal): Promise<void> {
  const { service, version, platform, member, telemetry } = session;
  const couriers = service.sinks.map((sink) => new Courier(session, sink, new Destination(session, sink)));
  const hold = async (lease: Lease): Promise<void> => {
    const mine = couriers.filter(({ sink }) => slotOf(sink.name) === lease.slot);
    await Promise.all([aborted(lease.ending), ...mine.map((courier) => serveSink(session, courier, lease))]);
  };
  const job = { name: sinksJob(service.name), slots: SINK_SLOTS, version, hold };
  const over = createController();
  const unlinks = [stop, member.evicted].map((signal) => onAbort(signal, () => over.abort()));
  await Promise.all([
    couriers.length > 0 && share(job, { control: platform.control, member, telemetry }, stop),
    supervise("sinks", telemetry, over.signal, (working) => tend(session, over.signal, working)),
  ]);
  for (const unlink of unlinks) unlink();
}

async function serveSink(session: ServiceSession, courier: Courier, { ending, abandoned }: Lease): Promise<void> {
  const { telemetry, member, records } = session;
  const { sink } = courier;
  await supervise(`sink/${sink.name}`, telemetry, ending, () => courier.destination.open());
  await Promise.all([
    ...sink.definition.for.map((kind) => {
      let crashed = abandoned;
      return supervise(`sink/${sink.name}/${formatKind(kind)}`, telemetry, ending, async (working, failing) => {
        await member.confirm(ending);
        const place = await Place.open(session, sink, kind, crashed);
        crashed = false;
        await new Subscription(session, courier, place).run(ending, (problem) =>
          problem ? failing(problem) : working(),
        );
      });
    }),
    supervise(`sink/${sink.name}`, telemetry, ending, (working) =>
      serveRedeliveries(records, courier, ending, working),
    ),
  ]);
}

/** Begins new subscriptions, whoever will hold them, clears away old ones, and counts dead letters. */
async function tend(session: ServiceSession, signal: AbortSignal, working: () => void): Promise<void> {
  const { service, platform, records, telemetry } = session;
  const letters = new DeadLetters(records.bus, service.name);
  await Promise.all(
    service.sinks.flatMap(({ name, definition }) =>
      definition.for.map((kind) => subscribe({ events: platform.events, records }, name, kind)),
    ),
  );
  for (let cleared: number | undefined; !signal.aborted; await pause(TEND_EVERY_MS, signal)) {
    working();
    const registered = (await platform.control.last(registrationKey(service.name, "*")))?.sequence;
    if (registered !== cleared && (await clearRemoved(session, signal))) cleared = registered;
    if (service.sinks.length === 0) continue;
    const counts = await letters.counts();
    telemetry.metrics.sinkStoredLetters.reset();
    for (const [sink, count] of counts) telemetry.metrics.sinkStoredLetters.set({ sink }, count);
  }
}

/**
 * A cursor goes once no version of the service that still runs has its sink and kind; dead letters stay.
 * True if there are none but this version's.
 */
async function clearRemoved(session: ServiceSession, signal: AbortSignal): Promise<boolean> {
  const { service, platform, records, telemetry } = session;
  const others = await records.entries(ALL_CURSORS, signal);
  for (const { name, definition } of service.sinks) {
    for (const kind of definition.for) others.delete(sinkCursorKey(name, watchId(kind)));
  }
  if (others.size === 0) return true;
  const registry = await platform.control.entries<Registration>(registrationKey(service.name, "*"), signal);
  for (const { name, watches } of [...registry.values()].flatMap(({ value }) => value.sinks ?? [])) {
    for (const watch of watches) others.delete(sinkCursorKey(name, watch));
  }
  for (const [key, { sequence }] of others) {
    await records.remove(sequence);
    telemetry.log.info(parseCursorKey(key), "cleared the cursor of a removed sink");
  }
  return false;
}
