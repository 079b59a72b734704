import { constants } from "node:buffer";
import { ApiError, type KubeObject } from "../../shared/index.ts";
import { ConnectionError, type ApiClient } from "./client.ts";
import { apiFor } from "./clusters.ts";
import { collectionPath, type Resource } from "./resources.ts";

export interface WatchEvent {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  object: KubeObject;
}

type WatchLine = WatchEvent | { type: "ERROR"; object: { code: number; reason: string; message: string } };

const NEWLINE = 10;
/** The API server takes objects of 3 MiB, and escaping can make one six times as long. */
const LONGEST_EVENT_BYTES = 64 * 1024 * 1024;
/** What is parsed long before its turn outlives the cheap collections of the heap. */
const EVENTS_AT_ONCE = 100;
const EVENT_TYPES: unknown[] = ["ADDED", "MODIFIED", "DELETED", "BOOKMARK"];

/** Turns chunks into batches of whole lines. An unfinished last line is dropped, and one too long is an ApiError. */
export async function* splitLines(
  chunks: AsyncIterable<Buffer>,
  mostBytes = constants.MAX_STRING_LENGTH,
): AsyncGenerator<string[]> {
  let unfinished: Buffer[] = [];
  let unfinishedBytes = 0;
  for await (const chunk of chunks) {
    const end = chunk.lastIndexOf(NEWLINE);
    unfinishedBytes = end < 0 ? unfinishedBytes + chunk.length : chunk.length - end - 1;
    if (unfinishedBytes > mostBytes) {
      throw new ApiError(502, "", `the watch sent a line of more than ${mostBytes} bytes`);
    }
    if (end < 0) {
      unfinished.push(chunk);
      continue;
    }
    const whole = chunk.subarray(0, end);
    const text = (unfinished.length > 0 ? Buffer.concat([...unfinished, whole]) : whole).toString();
    unfinished = end + 1 < chunk.length ? [chunk.subarray(end + 1)] : [];
    yield text.split("\n").filter(Boolean);
  }
}

export function parseLine(text: string): WatchLine {
  try {
    const line = JSON.parse(text) as WatchLine;
    const isKnown = line.type === "ERROR" ? isStatus(line.object) : EVENT_TYPES.includes(line.type);
    if (isKnown && typeof line.object === "object" && line.object !== null) return line;
  } catch {
    // The parser's own message quotes the line, which may hold secret fields.
  }
  throw new ApiError(502, "", "the watch sent a line that is not an event");
}

function isStatus({ code, reason = "", message = "" }: Record<string, unknown>): boolean {
  return typeof code === "number" && typeof reason === "string" && typeof message === "string";
}

/**
 * One watch request, as batches of events; the first is empty and says that the watch is open. It ends when the
 * server closes it or has been silent for `silenceMs`: a dead connection looks like a quiet one, and resuming is
 * cheap. An ERROR event is thrown as an ApiError, after the events before it.
 */
export async function* watchEvents(
  home: ApiClient,
  resource: Resource,
  options: { resourceVersion: string; accept?: string; silenceMs: number; signal: AbortSignal },
): AsyncGenerator<WatchEvent[]> {
  const { resourceVersion, ...request } = options;
  const timeoutSeconds = String(300 + Math.floor(Math.random() * 300));
  const api = await apiFor(home, resource.cluster);
  const body = await api.open({
    ...request,
    path: collectionPath(resource),
    query: { watch: "true", allowWatchBookmarks: "true", resourceVersion, timeoutSeconds },
  });
  try {
    yield [];
    for await (const lines of splitLines(body, LONGEST_EVENT_BYTES)) {
      while (lines.length > 0) {
        const parsed = lines.splice(0, EVENTS_AT_ONCE).map(parseLine);
        const failure = parsed.find((line) => line.type === "ERROR");
        yield (failure ? parsed.slice(0, parsed.indexOf(failure)) : parsed) as WatchEvent[];
        if (failure) throw new ApiError(failure.object.code, failure.object.reason, failure.object.message);
      }
    }
  } catch (cause) {
    if (cause instanceof ApiError) throw cause;
    if ((cause as { code?: string }).code === "UND_ERR_BODY_TIMEOUT") return;
    throw new ConnectionError(`the watch broke off: ${(cause as Error).message}`, { cause });
  } finally {
    body.on("error", () => {}).destroy();
  }
}

/**
 * When the API server that answers now was started. Restoring etcd takes a restart of every API server, so a
 * server seen before proves that resourceVersions still mean what they did. Undefined if it will not say.
 */
export async function serverStart(api: ApiClient, signal: AbortSignal): Promise<string | undefined> {
  try {
    const metrics = await api.text({ path: "/metrics/slis", accept: "text/plain", signal, silenceMs: 10_000 });
    return /^process_start_time_seconds (\S+)$/m.exec(metrics)?.[1];
  } catch (error) {
    if (error instanceof ApiError && [403, 404].includes(error.code)) return undefined;
    throw error;
  }
}
