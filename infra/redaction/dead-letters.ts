import { STRUCTURED } from "../events/cloud-event.ts";
import type { Bus } from "../nats/bus.ts";
import { openDeadLetters } from "../nats/layout.ts";
import type { Stream } from "../nats/stream.ts";
import type { Eraser } from "./eraser.ts";
import { holding, holdsAny } from "./exposure.ts";

/** The streams of dead letters that hold the value, also those of services that are gone. */
export async function deadLettersHolding(bus: Bus, eraser: Eraser, signal: AbortSignal): Promise<Stream[]> {
  const { streams } = await bus.api<{ streams: string[] | null }>("STREAM.NAMES", { subject: "watchbill.dead.>" });
  const found: Stream[] = [];
  for (const name of streams ?? []) {
    const letters = await openDeadLetters(bus, "read", name.slice(name.lastIndexOf("_") + 1));
    if (await holdsAny(letters.scan(">", signal), eraser)) found.push(letters);
  }
  return found;
}

/** Each letter is stored again before it is erased, so a crash repeats one and loses none. */
export async function scrubDeadLetters(
  letters: Stream,
  eraser: Eraser,
  encode: (letter: unknown) => string,
  signal: AbortSignal,
): Promise<void> {
  for await (const delivery of holding(letters.scan(">", signal), eraser)) {
    await letters.publish(letters.keyOf(delivery), encode(eraser.scrub(delivery.json())), STRUCTURED);
    await letters.erase(delivery.sequence);
  }
}
