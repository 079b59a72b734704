import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { inChunks } from "../loops/waiting.ts";
import type { Stream } from "../nats/stream.ts";

/**
 * Links the records of one subject into a skip list, since NATS finds any but a subject's last message by going
 * through the stream. The header holds how many records came before, then the sequence of the one just before, and
 * then those of the last whose count was a multiple of 8, of 64, and so on.
 */
export const TRAIL_HEADER = "Watchbill-Trail";
const STRIDE = 8;
const SUBJECTS_REMEMBERED = 250_000;

/** The sequences that a record points to, nearest first. */
export function pointersOf(trail: string): number[] {
  return trail.split(" ").slice(1).map(Number);
}

/** The header of the record that follows the one with this header and sequence. */
function nextTrail(trail: string, sequence: number): string {
  const [count = 0, , ...far] = trail.split(" ").map(Number);
  for (let level = 0, stride = STRIDE; count > 0 && count % stride === 0; stride *= STRIDE) far[level++] = sequence;
  return [count + 1, sequence, ...far].join(" ");
}

/** Knows the header that each subject's next record gets. */
export class Trails {
  // Asking NATS makes it load a whole block of the stream, so many are remembered, each in few bytes.
  readonly #next = new LRUCache<number, string>({ maxSize: SUBJECTS_REMEMBERED, sizeCalculation: () => 1 });

  constructor(
    private readonly history: Stream,
    /** Then every subject is known without asking, until one has to be forgotten. */
    private readonly beganEmpty: boolean,
  ) {}

  /** Call it while no write is in flight. The result takes each of the keys and its sequence, in order. */
  async prepare(keys: string[]): Promise<(key: string, sequence: number) => string> {
    const ids = new Map(keys.map((key) => [key, parseInt(hash("sha256", key).slice(0, 13), 16)]));
    const unknown = [...ids].filter(([, id]) => this.#next.get(id) === undefined);
    const knowsAll = this.beganEmpty && this.#next.size < SUBJECTS_REMEMBERED;
    await inChunks(knowsAll ? [] : unknown, async ([key, id]) => {
      const last = await this.history.lastHeader(key, TRAIL_HEADER);
      this.#next.set(id, last ? nextTrail(last.value ?? "0", last.sequence) : "0");
    });
    return (key, sequence) => {
      const id = ids.get(key) ?? 0;
      const trail = this.#next.get(id) ?? "0";
      this.#next.set(id, nextTrail(trail, sequence));
      return trail;
    };
  }
}
