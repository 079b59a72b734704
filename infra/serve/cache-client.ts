import { KindUnavailableError, messageOf, type FeedStep, type Kind, type ObjectSource } from "../../shared/index.ts";
import type { CacheAccess, CacheRequests } from "../calls/protocol.ts";
import { httpAgent } from "../http/endpoint.ts";
import { splitLines } from "../kube/watch.ts";
import { pause } from "../loops/waiting.ts";
import { watchId, watchOf } from "../nats/subjects.ts";
import type { CacheStore } from "../reading/cache-views.ts";

/** A feed has a heartbeat, and NATS answers or fails sooner than this. */
const SILENCE_MS = 10_000;
const RETRY_MS = 250;

type Body = Awaited<ReturnType<typeof httpAgent.request>>["body"];
type PlainStep = Exclude<FeedStep, { type: "error" }> | { type: "error"; error: string };

/** Reads the cache from the dispatcher or webhook that has made a call. */
export class CacheClient implements CacheStore {
  constructor(
    private readonly access: CacheAccess,
    private readonly signal?: AbortSignal,
  ) {}

  get(_: Kind, object: string, lineage: string, floor?: number): ReturnType<CacheStore["get"]> {
    return this.ask("object", { watch: watchOf(object), object, lineage, floor });
  }

  checkpoint(kind: Kind): ReturnType<CacheStore["checkpoint"]> {
    return this.ask("checkpoint", { watch: watchId(kind) });
  }

  async ask<Path extends keyof CacheRequests, Value>(path: Path, request: CacheRequests[Path]): Promise<Value> {
    return ((await (await this.open(path, request)).json()) as { value: Value }).value;
  }

  async open<Path extends keyof CacheRequests>(path: Path, request: CacheRequests[Path]): Promise<Body> {
    const { url, token } = this.access;
    const { statusCode, body } = await httpAgent
      .request({
        origin: url,
        path: `/${path}`,
        method: "POST",
        headers: { authorization: `Bearer ${token}` },
        body: JSON.stringify(request),
        signal: this.signal,
        headersTimeout: SILENCE_MS,
        bodyTimeout: SILENCE_MS,
      })
      .catch((cause: unknown) => {
        throw new Error(`cannot read the cache at ${url}: ${messageOf(cause)}`, { cause });
      });
    if (statusCode === 200) return body;
    const reason = await body.text();
    throw statusCode === 503 ? new KindUnavailableError(reason) : new Error(`cannot read the cache: ${reason}`);
  }
}

/** Feeds informers from whichever caller was last heard from. If that goes, they list again from the next. */
export function feedFrom(latest: () => CacheAccess | undefined): ObjectSource {
  return {
    async *feed(kind, namespace, signal) {
      for (; !signal.aborted; await pause(RETRY_MS, signal)) {
        const access = latest();
        if (!access) continue;
        let body: Body | undefined;
        try {
          body = await new CacheClient(access, signal).open("feed", { watch: watchId(kind), namespace });
          for await (const lines of splitLines(body)) {
            const steps = lines.flatMap((line) => JSON.parse(line) as PlainStep[]).map(revived);
            if (steps.length > 0) yield steps;
          }
        } catch (error) {
          if (!signal.aborted) yield [{ type: "error", error: error as Error }];
        } finally {
          body?.on("error", () => {}).destroy();
        }
      }
    },
  };
}

function revived(step: PlainStep): FeedStep {
  return step.type === "error" ? { ...step, error: new KindUnavailableError(step.error) } : step;
}
