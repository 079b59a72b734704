import { keyId, publishWork, transitionOf, type EventCause, type Work } from "../dispatcher/work.ts";
import { DELETED, toChange, type ObjectEvent } from "../events/object-event.ts";
import { OBJECT_KEYS } from "../events/records.ts";
import type { Lease } from "../leases/share.ts";
import { supervise } from "../loops/supervise.ts";
import { inChunks, together } from "../loops/waiting.ts";
import type { Delivery } from "../nats/pull.ts";
import { watchOf } from "../nats/subjects.ts";
import type { ServiceSession } from "../session.ts";
import { objectsOf } from "../state/checkpoint.ts";
import { withdrawOthers } from "../state/registry.ts";
import { Cursor } from "./cursor.ts";
import { FeedKeeper } from "./feed-keeper.ts";
import { Intake } from "./intake.ts";

/**
 * Asks the dispatcher in this process, which spares most echoes the way through WORK: which `keyId` wrote this?
 * An echo is recognised only once, so the answer is limited to the functions that the event is being handled for.
 */
type AuthorOf = (cause: EventCause, functions: readonly string[]) => string | undefined;

/** Whom the events behind one cursor are handled for. */
interface Audience {
  watchId: string;
  functions: string[];
  /** Those of them that need the kind's events. */
  interested: Intake[];
}

function audienceOf(cursorId: string, intakes: Intake[]): Audience {
  const watchId = watchOf(cursorId);
  const sharers = intakes.filter((intake) => intake.cursorOf(watchId) === cursorId);
  const interested = sharers.filter((intake) => intake.watchIds.has(watchId));
  return { watchId, functions: sharers.map(({ fn }) => fn.name), interested };
}

/**
 * Turns a service's events into work, on one replica at a time. A cursor moves only behind acknowledged work, so a
 * crash repeats events and never skips one.
 */
export async function runEnqueuer(session: ServiceSession, lease: Lease, authorOf: AuthorOf): Promise<void> {
  const { telemetry, member, directory, platform } = session;
  const confirmLease = (): Promise<void> => member.confirm(lease.ending);

  await supervise("enqueue", telemetry, lease.ending, async (working) => {
    await directory.refresh();
    const intakes = session.functions.map((fn) => new Intake(fn, session, confirmLease));
    const keeper = await FeedKeeper.open(session, intakes, confirmLease);

    async function handle(audience: Audience, batch: Delivery[], signal: AbortSignal): Promise<number> {
      const { watchId, functions, interested } = audience;
      // A first list is followed by a sweep, which costs less than its events would.
      const events = batch
        .map((delivery) => ({ delivery, event: delivery.json<ObjectEvent>() }))
        .filter(({ event }) => event.origin !== "list")
        .map(({ delivery, event }) => ({ change: toChange(event), cause: causeOf(delivery, event) }));
      const listeners = interested.filter((intake) => intake.listening);
      const changes = events.map(({ change }) => change);
      for (const intake of listeners) {
        await intake.indexes.file(watchId, changes);
        if (changes.some((change) => intake.isBlindTo(watchId, change))) await keeper.withdraw(intake);
      }
      // A function that has to be asked is its cursor's only listener.
      const named = await listeners[0]?.routes.ask(watchId, changes, signal);
      const work: Work[] = [];
      await inChunks([...events.entries()], async ([position, { change, cause }]) => {
        const author = authorOf(cause, functions);
        for (const intake of listeners) {
          for (const key of await intake.keysFor(watchId, change, named?.[position])) {
            const { name } = intake.fn;
            if (author === keyId(name, key)) continue;
            work.push({
              function: name,
              key,
              cause: intake.isEdit(watchId, key, change) ? { edited: true, ...cause } : cause,
            });
          }
        }
      });
      await confirmLease();
      return (await inChunks(work, (item) => publishWork(session.work, item))).at(-1) ?? 0;
    }

    function causeOf(delivery: Delivery, event: ObjectEvent): EventCause {
      const { id, type, uid, previousversion, resourceversion, traceparent } = event;
      return {
        type: "event",
        id,
        traceparent,
        object: platform.events.keyOf(delivery).slice(OBJECT_KEYS.length),
        stateSequence: Number(event.statesequence),
        transition: transitionOf(uid, previousversion, type === DELETED ? undefined : resourceversion),
      };
    }

    async function follow(cursorId: string, signal: AbortSignal, following: () => void): Promise<void> {
      await confirmLease();
      const cursor = await Cursor.open({ ...platform, ...session }, cursorId);
      keeper.lineages.set(cursorId, cursor.record.lineage);
      directory.refreshed.ring();
      const audience = audienceOf(cursorId, intakes);
      const filter = OBJECT_KEYS + objectsOf(audience.watchId);
      let connected = false;
      for await (const batch of platform.events.tail(filter, signal, { after: cursor.record.position })) {
        const last = batch.at(-1);
        if (last) await cursor.advance(last.sequence, await handle(audience, batch, signal));
        else if (connected) await confirmLease().then(() => cursor.idle());
        connected = true;
        following();
      }
      await confirmLease();
      await cursor.save();
    }

    async function tidyRegistry(signal: AbortSignal): Promise<void> {
      for (let tidied = ""; !signal.aborted; await directory.refreshed.wait(signal)) {
        await keeper.verify();
        working();
        const versions = lease.versions();
        if (tidied !== versions.join()) await withdrawOthers(platform.control, session.service.name, versions, signal);
        tidied = versions.join();
      }
    }

    const cursorIds = new Set(intakes.flatMap((intake) => [...intake.watchIds].map((id) => intake.cursorOf(id))));
    await Cursor.dropOthers(session.records, cursorIds, lease.ending);
    await together(lease.ending, [
      tidyRegistry,
      ...[...cursorIds].map(
        (id) => (signal: AbortSignal) => supervise(`events/${id}`, telemetry, signal, (ok) => follow(id, signal, ok)),
      ),
      ...intakes.map(
        (intake) => (signal: AbortSignal) =>
          supervise(`feed/${intake.fn.name}`, telemetry, signal, (ok) => keeper.keep(intake, signal, ok)),
      ),
    ]);
  });
}
