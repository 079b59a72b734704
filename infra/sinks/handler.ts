import { formatKind, TerminalError } from "../../shared/index.ts";
import { textOfThrown } from "../host/thrown.ts";
import type { Inquirer } from "../kube/inquiries.ts";
import { onAbort } from "../loops/waiting.ts";
import type { LoadedSink } from "../project/service.ts";
import { createReadContext } from "../reading/reads.ts";
import { maskedLog } from "../secrets/log.ts";
import { Mask } from "../secrets/mask.ts";
import type { Logger } from "../telemetry/telemetry.ts";
import { GAP, toSinkEvent, type Outgoing } from "./events.ts";
import { LONGEST_ERROR, type Failure } from "./retries.ts";

/** What a process needs in order to run a sink's code. */
export interface SinkHost {
  inquirer: Inquirer;
  log: Logger;
  namespaces: readonly string[] | undefined;
}

/** Gives an event to a sink's code. It never throws, and returns when the signal aborts even if the code does not. */
export async function handleEvent(
  { inquirer, log, namespaces }: SinkHost,
  { name, definition, settings }: LoadedSink,
  event: Outgoing,
  signal: AbortSignal,
): Promise<Failure | undefined> {
  const mask = new Mask();
  const ctx = createReadContext({
    inquirer,
    declared: new Set(definition.reads.map(formatKind)),
    namespaces,
    settings,
    log: maskedLog(log, mask, () => ({ sink: name, key: event.subject, event: event.id })),
    mask,
    signal,
  });
  let unlink: (() => void) | undefined;
  try {
    await new Promise((resolve, reject) => {
      signal.throwIfAborted();
      unlink = onAbort(signal, () => reject(signal.reason as Error));
      const outcome =
        event.type === GAP ? definition.gap?.(event.data, ctx) : definition.handle?.(toSinkEvent(event), ctx);
      Promise.resolve(outcome).then(resolve, reject);
    });
    return undefined;
  } catch (error) {
    if (error instanceof Error && log.isLevelEnabled("debug"))
      log.debug({ sink: name, event: event.id, stack: mask.text(String(error.stack)) }, "sink threw");
    return { error: mask.text(textOfThrown(error)).slice(0, LONGEST_ERROR), final: error instanceof TerminalError };
  } finally {
    unlink?.();
  }
}
