import { DELIVER, type Call, type DeliveryCall, type DeliveryReply } from "../calls/protocol.ts";
import type { LoadedSink } from "../project/service.ts";
import type { Home, Hosted } from "../serve/hosted.ts";
import { createSlots, timeLeft } from "../serve/slots.ts";
import { handleEvent } from "./handler.ts";

/** A sink's code in a `serve` process. It has no version to match: either version may take an event. */
export function hostSink(sink: LoadedSink, { service, inquirer, telemetry }: Home): Hosted {
  const host = { inquirer, log: telemetry.log, namespaces: service.namespaces };
  const inTurn = createSlots(sink.concurrency);

  async function deliver(call: DeliveryCall & Call, controller: AbortController): Promise<DeliveryReply> {
    const leftMs = timeLeft(call);
    const timer = setTimeout(() => controller.abort(new Error(`timed out after ${sink.timeoutMs / 1000} s`)), leftMs);
    try {
      return { failure: await inTurn(leftMs, () => handleEvent(host, sink, call.event, controller.signal)) };
    } finally {
      clearTimeout(timer);
      controller.abort(new Error("the attempt is over"));
    }
  }

  return { operations: new Map([[DELIVER, deliver]]), close: async () => {} };
}
