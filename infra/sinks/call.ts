import { randomUUID } from "node:crypto";
import { cloudEvent, type CloudEvent } from "../events/cloud-event.ts";
import { CLUSTER } from "../nats/subjects.ts";
import type { LoadedSink, Service } from "../project/service.ts";
import type { Outgoing } from "./events.ts";
import type { Failure } from "./retries.ts";

export const SINK_CALL = "dev.watchbill.call.sink";

export interface SinkRequest {
  function: string;
  deadline: number;
  event: Outgoing;
}

export interface SinkReply {
  failure?: Pick<Failure, "error" | "final">;
}

export function sinkCall(
  service: Service,
  sink: LoadedSink,
  event: Outgoing,
): CloudEvent<typeof SINK_CALL, SinkRequest> {
  const request = { function: sink.name, deadline: Date.now() + sink.timeoutMs, event };
  return cloudEvent(SINK_CALL, `/clusters/${CLUSTER}/services/${service.name}`, randomUUID(), request);
}
