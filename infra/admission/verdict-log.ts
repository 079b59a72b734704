import { randomUUID } from "node:crypto";
import { defineKind, formatKey, type Key, type Operation } from "../../shared/index.ts";
import { cloudEvent, STRUCTURED, type CloudEvent } from "../events/cloud-event.ts";
import { supervise } from "../loops/supervise.ts";
import { Bell, inChunks, pause } from "../loops/waiting.ts";
import { CLUSTER, watchId, withKey } from "../nats/subjects.ts";
import type { Mask } from "../secrets/mask.ts";
import type { Admitter, Court } from "./judge.ts";
import type { Review, Verdict } from "./review.ts";

const VERDICT = "dev.watchbill.admission.verdict";
const MOST_WAITING = 10_000;
const LONGEST_TEXT = 2000;
const MOST_ITEMS = 50;
/** Verdicts are written in batches, well after the API server has had its answer. */
const GATHER_MS = 100;

/** A verdict is no proof of a write: another check may refuse it, and a dry run stores nothing. */
export interface VerdictRecord extends Omit<Verdict, "patch"> {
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
  /** The paths that a mutator changed, without their values. */
  patched?: string[];
}

export type VerdictEvent = CloudEvent<typeof VERDICT, VerdictRecord>;

/** Hands verdicts to the audit log. While NATS is down it keeps them, up to a limit. */
export class VerdictLog {
  readonly #waiting: { subject: string; event: VerdictEvent }[] = [];
  readonly #added = new Bell();

  constructor(private readonly court: Court) {}

  add(fn: Admitter, { key, request }: Review, verdict: Verdict, mask: Mask): void {
    const { service, telemetry } = this.court;
    if (this.#waiting.length >= MOST_WAITING) return telemetry.metrics.historyGaps.inc();
    const { operation, object, previous = object, user, dryRun } = request;
    const { apiVersion, kind } = object;
    const safe = (text: string): string => mask.text(text).slice(0, LONGEST_TEXT);
    const record: VerdictRecord = {
      service: service.name,
      function: fn.name,
      version: fn.version,
      operation,
      apiVersion,
      kind,
      key,
      uid: previous.metadata.uid,
      resourceVersion: previous.metadata.resourceVersion,
      user: { username: user.username, groups: user.groups?.slice(0, MOST_ITEMS) },
      dryRun,
      outcome: verdict.outcome,
      allowed: verdict.allowed,
      message: verdict.message && safe(verdict.message),
      warnings: verdict.warnings.slice(0, MOST_ITEMS).map(safe),
      patched: verdict.patch?.slice(0, MOST_ITEMS).map(({ path }) => safe(path)),
    };
    const source = `/clusters/${CLUSTER}/services/${service.name}/functions/${fn.name}`;
    const event = { ...cloudEvent(VERDICT, source, randomUUID(), record), subject: formatKey(key) || undefined };
    this.#waiting.push({ subject: withKey(`verdict.${watchId(defineKind({ apiVersion, kind }))}`, key), event });
    this.#added.ring();
  }

  async run(signal: AbortSignal): Promise<void> {
    await supervise("verdicts", this.court.telemetry, signal, async (working) => {
      while (!signal.aborted) {
        await this.flush();
        working();
        if (this.#waiting.length === 0) await this.#added.wait(signal);
        await pause(GATHER_MS, signal);
      }
    });
  }

  async flush(): Promise<void> {
    const batch = [...this.#waiting];
    if (batch.length === 0) return;
    const { events } = this.court.cache.platform ?? {};
    if (!events) throw new Error("NATS is down");
    await inChunks(batch, ({ subject, event }) =>
      events.publish(subject, JSON.stringify(event), { ...STRUCTURED, "Nats-Msg-Id": event.id }),
    );
    this.#waiting.splice(0, batch.length);
  }
}
