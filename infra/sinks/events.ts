import { randomUUID } from "node:crypto";
import { matchesLabels, type Kind, type SinkEvent, type SinkGap } from "../../shared/index.ts";
import { cloudEvent, type CloudEvent } from "../events/cloud-event.ts";
import { isAbridged, toChange, type ObjectEvent } from "../events/object-event.ts";
import { inScope } from "../host/declarations.ts";
import { CLUSTER } from "../nats/subjects.ts";
import type { LoadedSink, Service } from "../project/service.ts";
import { redact } from "../secrets/redact.ts";

export const GAP = "dev.watchbill.sink.gap";
/** CloudEvents compares a `sequence` as text. */
const SEQUENCE_DIGITS = 16;

export type GapEvent = CloudEvent<typeof GAP, SinkGap>;
export type ChangeEvent = ObjectEvent & { sequence: string; partitionkey: string };
/** What a sink is sent, in Watchbill's own shape. */
export type Outgoing = ChangeEvent | GapEvent;

export function gapEvent({ apiVersion, kind }: Kind, reason: string): GapEvent {
  return cloudEvent(GAP, `/clusters/${CLUSTER}/${apiVersion}/${kind}`, randomUUID(), { apiVersion, kind, reason });
}

export function toSinkEvent(event: ObjectEvent): SinkEvent {
  const { id, time, origin } = event;
  return { ...toChange(event), id, time, origin, abridged: isEventAbridged(event) } as SinkEvent;
}

function isEventAbridged({ data }: ObjectEvent): boolean {
  return isAbridged(data.object) || isAbridged(data.previous);
}

/** Turns a message of EVENTS into what the sink is sent, or into undefined if it is not for this sink. */
export type Sieve = (body: string, sequence: number) => ChangeEvent | undefined;

/** A predicate that throws lets the change pass, and is reported. */
export function sieveOf(
  service: Service,
  { definition: { selector, when } }: LoadedSink,
  kind: Kind,
  { since, report }: { since: number; report: (error: unknown) => void },
): Sieve {
  const selected = selector ? matchesLabels(selector) : undefined;
  // A creationTimestamp has whole seconds.
  const isOlder = ({ data }: ObjectEvent): boolean =>
    !(Date.parse(data.object.metadata.creationTimestamp ?? "") > since - 1000);

  function passes(event: ObjectEvent): boolean {
    // Whether there is a first list depends on who else watches the kind, so it counts only for what is really new.
    if (!inScope(service, event.namespace) || (event.origin === "list" && isOlder(event))) return false;
    const change = toChange(event);
    if (selected && !selected(change)) return false;
    try {
      return !when || isEventAbridged(event) || when(change);
    } catch (error) {
      report(error);
      return true;
    }
  }

  return (body, sequence) => {
    const event = JSON.parse(body) as ChangeEvent;
    // The bridge may have stored this before it learnt which fields this sink calls secret.
    if (kind.secret.length > 0) for (const version of Object.values(event.data)) redact(version, kind);
    if (!passes(event)) return undefined;
    event.sequence = String(sequence).padStart(SEQUENCE_DIGITS, "0");
    event.partitionkey = `${event.kind}/${event.subject}`;
    return event;
  };
}
