import { randomUUID } from "node:crypto";
import { STRUCTURED } from "../events/cloud-event.ts";
import type { Message, Stream } from "../nats/stream.ts";
import { bodyDigest, CHAIN_HEADER, nextLink, SALT_HEADER, SOURCE_HEADER } from "./chain.ts";
import { TRAIL_HEADER, Trails } from "./trail.ts";

/** This much of a link is its message's id. Each attempt has a new salt, so NATS takes no retry for a duplicate. */
const ID_LENGTH = 20;

export interface Head {
  sequence: number;
  link: string;
  /** The epoch of EVENTS, and the sequence in it, that the last record came from. */
  epoch?: string;
  position: number;
  last?: Message;
}

export interface NewRecord {
  key: string;
  body: string | Uint8Array;
  /** How far EVENTS has been copied with it. */
  position: number;
}

/** How far HISTORY has got. It is read from the last record, so each event is copied once whatever crashes. */
export async function historyHead(history: Stream): Promise<Head> {
  const { first_seq: first, last_seq: sequence } = (await history.info()).state;
  // The newest records may have been removed, and NATS 2.9 then finds no last message by subject.
  let last: Message | undefined;
  for (let at = sequence; !last && at >= Math.max(first, 1); at--) last = await history.at(at);
  const [epoch, position = 0] = last?.header(SOURCE_HEADER)?.split(":") ?? [];
  return { sequence, link: last?.header(CHAIN_HEADER) ?? "", epoch, position: Number(position), last };
}

/** Adds records to HISTORY, each linked to the one before and to those of its subject. It is void once it has thrown. */
export class Appender {
  readonly #trails: Trails;

  constructor(
    private readonly history: Stream,
    private readonly head: Head,
    private readonly eventsEpoch: string,
  ) {
    this.#trails = new Trails(history, head.sequence === 0);
  }

  async append(records: NewRecord[]): Promise<void> {
    const { history, head } = this;
    const trailOf = await this.#trails.prepare(records.map(({ key }) => key));
    const store = ({ key, body, position }: NewRecord, isPipelined: boolean): Promise<number> => {
      const salt = randomUUID();
      const source = `${this.eventsEpoch}:${position}`;
      const trail = trailOf(key, head.sequence + 1);
      const previous = head.link;
      head.position = position;
      head.link = nextLink(previous, history.prefix + key, { source, trail, digest: bodyDigest(salt, body) });
      return history.publish(key, body, {
        [SOURCE_HEADER]: source,
        [TRAIL_HEADER]: trail,
        [SALT_HEADER]: salt,
        [CHAIN_HEADER]: head.link,
        "Nats-Msg-Id": head.link.slice(0, ID_LENGTH),
        "Nats-Expected-Last-Sequence": head.sequence++,
        ...STRUCTURED,
        // The record before is not acknowledged yet, and another holder's may have taken its sequence.
        ...(isPipelined && { "Nats-Expected-Last-Msg-Id": previous.slice(0, ID_LENGTH) }),
      });
    };
    // Each replica checks the last id for itself, and one that has just caught up does not know it.
    if (history.replicas > 1) for (const record of records) await store(record, false);
    else await Promise.all(records.map((record, index) => store(record, index > 0)));
  }
}
