import { randomUUID } from "node:crypto";
import { formatKey, type Key, type Operation } from "../../shared/index.ts";
import { cloudEvent, STRUCTURED, type CloudEvent } from "../events/cloud-event.ts";
import { GAP_KEY, gapEvent } from "../events/records.ts";
import { supervise } from "../loops/supervise.ts";
import { Bell, pause } from "../loops/waiting.ts";
import { CLUSTER, watchId, withKey } from "../nats/subjects.ts";
import type { WarmCache } from "../reading/warm-cache.ts";
import type { Admitter, Court } from "./judge.ts";
import { clip, MOST_ITEMS, type RecordedVerdict } from "./recorded-verdict.ts";
import type { Review } from "./review.ts";

const VERDICT = "dev.watchbill.admission.verdict";
const MOST_WAITING = 10_000;
const BATCH = 256;
/** Verdicts are written in batches, well after the API server has had its answer. */
const GATHER_MS = 100;

/** A verdict is no proof of a write: another check may refuse it, and a dry run stores nothing. */
export interface VerdictRecord extends RecordedVerdict {
  service: string;
  function: string;
  version: string;
  operation: Operation;
  apiVersion: string;
  kind: string;
  key: Key;
  uid?: string;
  /** Of the version that the write replaces. */
  resourceVersion?: string;
  user: { username: string; groups?: string[] };
  dryRun: boolean;
}

export type VerdictEvent = CloudEvent<typeof VERDICT, VerdictRecord>;

/** Hands verdicts to the audit log. While NATS is down it keeps them, up to a limit. */
export class VerdictLog {
  readonly #waiting: { subject: string; event: CloudEvent<string, object> }[] = [];
  #missed = 0;
  readonly #added = new Bell();

  constructor(private readonly court: Court<WarmCache>) {}

  add(fn: Admitter, review: Review, verdict: RecordedVerdict): void {
    if (review.isRehearsal) return;
    const { service, telemetry } = this.court;
    if (this.#waiting.length >= MOST_WAITING) {
      if (this.#missed++ === 0) telemetry.metrics.historyGaps.inc();
      return;
    }
    const { operation, user, dryRun } = review.request;
    const key = { ...review.key, name: clip(review.key.name) };
    const record: VerdictRecord = {
      service: service.name,
      function: fn.name,
      version: fn.version,
      operation,
      apiVersion: review.kind.apiVersion,
      kind: review.kind.kind,
      key,
      ...review.replaces,
      user: { username: clip(user.username), groups: user.groups?.slice(0, MOST_ITEMS).map(clip) },
      dryRun,
      ...verdict,
    };
    const source = `/clusters/${CLUSTER}/services/${service.name}/functions/${fn.name}`;
    const event = { ...cloudEvent(VERDICT, source, randomUUID(), record), subject: formatKey(key) || undefined };
    this.#waiting.push({ subject: withKey(`verdict.${watchId(review.kind)}`, key), event });
    this.#added.ring();
  }

  /** Once the signal aborts, it makes a last attempt with what is left. */
  async run(signal: AbortSignal): Promise<void> {
    const { telemetry } = this.court;
    await supervise("verdicts", telemetry, signal, async (working) => {
      while (!signal.aborted) {
        await this.#flush();
        working();
        if (this.#waiting.length === 0) await this.#added.wait(signal);
        await pause(GATHER_MS, signal);
      }
    });
    await this.#flush().catch(() =>
      telemetry.log.error({ missed: this.#waiting.length + this.#missed }, "verdicts went unrecorded: NATS is down"),
    );
  }

  async #flush(): Promise<void> {
    for (let left = this.#waiting.length; left > 0; left -= BATCH) {
      const { events } = this.court.cache.platform ?? {};
      if (!events) throw new Error("NATS is down");
      const batch = this.#waiting.slice(0, BATCH);
      await Promise.all(
        batch.map(({ subject, event }) =>
          events.publish(subject, JSON.stringify(event), { ...STRUCTURED, "Nats-Msg-Id": event.id }),
        ),
      );
      this.#waiting.splice(0, batch.length);
    }
    if (this.#missed === 0) return;
    const reason = `verdicts of ${this.court.service.name} could not be stored in time`;
    this.#waiting.push({ subject: GAP_KEY, event: gapEvent(randomUUID(), reason, this.#missed) });
    this.#missed = 0;
    await this.#flush();
  }
}
