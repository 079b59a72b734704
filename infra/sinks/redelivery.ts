import { Bell, pause } from "../loops/waiting.ts";
import type { Stream } from "../nats/stream.ts";
import type { Courier } from "./courier.ts";
import { redeliveryKey } from "./records.ts";

const LOOK_EVERY_MS = 30_000;
/** A write passes by a subscriber a moment before it can be read. */
const STORED_WITHIN_MS = 100;

/** Gives each dead letter one more attempt when a user asks, oldest first. Those that are delivered are removed. */
export async function serveRedeliveries(
  records: Stream,
  courier: Courier,
  signal: AbortSignal,
  working: () => void,
): Promise<void> {
  const key = redeliveryKey(courier.sink.name);
  const asked = new Bell();
  const unsubscribe = records.bus.subscribe(records.prefix + key, () => {
    void pause(STORED_WITHIN_MS).then(() => asked.ring());
  });
  try {
    while (!signal.aborted) {
      const request = await records.get<number>(key);
      working();
      if (!request) {
        await asked.wait(signal, LOOK_EVERY_MS);
        continue;
      }
      // Removed first, so that a letter that crashes the process does not do so again at each start.
      await records.remove(request.sequence);
      await redeliver(courier, request.value, signal);
    }
  } finally {
    unsubscribe();
  }
}

async function redeliver(courier: Courier, end: number, signal: AbortSignal): Promise<void> {
  const stillFailing = new Set<string>();
  for await (const { sequence, value } of courier.letters.read(courier.sink.name, signal)) {
    if (sequence > end) return;
    const object = `${value.event.source} ${value.event.subject}`;
    if (stillFailing.has(object)) continue;
    if (await courier.attempt(value.event, { closing: signal, closed: signal })) stillFailing.add(object);
    else await courier.letters.remove(sequence);
  }
}
