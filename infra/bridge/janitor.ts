import { pause } from "../loops/waiting.ts";
import type { Stream } from "../nats/stream.ts";
import { watchOf } from "../nats/subjects.ts";
import { checkpointKey, TOMBSTONE_HEADER, type Checkpoint } from "../state/checkpoint.ts";

/** Informers that were away for longer than this list again, so nobody needs an older tombstone. */
export const TOMBSTONES_LAST_MS = 10 * 60_000;
const ROUNDS_IN_THAT_TIME = 5;

/** Removes from STATE old tombstones, and the kinds that nobody wants any more. */
export async function keepTidy(
  state: Stream,
  isWanted: (watchId: string) => Promise<boolean>,
  tombstonesLastMs: number,
  signal: AbortSignal,
): Promise<void> {
  const everyMs = tombstonesLastMs / ROUNDS_IN_THAT_TIME;
  let after = 0;
  for (await pause(tombstonesLastMs, signal); !signal.aborted; await pause(everyMs, signal)) {
    const checkpoints = await state.entries<Checkpoint>(checkpointKey("*.*.*.*.*"), signal);
    for (const [key, { sequence }] of checkpoints) {
      const id = watchOf(key);
      if (await isWanted(id)) continue;
      // The checkpoint goes first, so that what is left is never taken for the whole kind.
      await state.remove(sequence);
      await state.purge(`${id}.>`);
    }
    after = await removeTombstones(state, checkpoints, after, Date.now() - tombstonesLastMs, signal);
  }
}

/** Gives the sequence up to which none is left. */
async function removeTombstones(
  state: Stream,
  checkpoints: Map<string, { value: Checkpoint }>,
  after: number,
  olderThan: number,
  signal: AbortSignal,
): Promise<number> {
  for await (const batch of state.scan(">", signal, { after, headersOnly: true })) {
    for (const delivery of batch) {
      if (delivery.storedAtMs > olderThan) return after;
      if (delivery.header(TOMBSTONE_HEADER)) {
        const checkpoint = checkpoints.get(checkpointKey(watchOf(state.keyOf(delivery))));
        // One that lies behind the checkpoint may not have been announced yet.
        if (checkpoint && delivery.sequence > checkpoint.value.stateSequence) return after;
        await state.remove(delivery.sequence);
      }
      after = delivery.sequence;
    }
  }
  return after;
}
