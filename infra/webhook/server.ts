import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer, type Server, type ServerOptions } from "node:https";
import { judge, type Admitter, type Court } from "../admission/judge.ts";
import { formatResponse, MalformedReview, parseReview } from "../admission/review.ts";
import type { VerdictLog } from "../admission/verdict-log.ts";
import { Mask } from "../secrets/mask.ts";
import { timeoutSecondsOf } from "./entries.ts";

/** An update carries two objects of up to 3 MiB each. */
const LARGEST_REVIEW = 8 * 1024 * 1024;
/** Longer than the API server keeps an idle connection, so that it never sends on one that is closing. */
const KEEP_ALIVE_MS = 120_000;

export interface Door {
  court: Court;
  verdicts: VerdictLog;
  /** Whether a caller that knows this token is the API server. */
  admits(token: string, request: IncomingMessage): boolean | Promise<boolean>;
  /** The service's version; undefined while this replica is leaving. */
  version(): string | undefined;
  /** The API server has given up on a call. */
  onAbandoned(): void;
}

class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Serves `POST /<token>/<function>/<failure policy>`. Without the token, a caller learns nothing and leaves no trace. */
export function createWebhookServer(door: Door, tls: ServerOptions): Server {
  const { service, telemetry } = door.court;
  const functions = new Map(service.admission.map((fn) => [fn.name, fn]));

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const arrived = performance.now();
    const [, token = "", name = "", policy] = (request.url ?? "").split(/[/?]/);
    if (token === "healthz") return void response.writeHead(door.version() ? 200 : 503).end(door.version());
    if (!(await door.admits(token, request))) throw new Refusal(404, "not found");
    response.on("close", () => response.writableFinished || door.onAbandoned());
    const fn = functions.get(name);
    if (!fn) throw new Refusal(404, "this replica has no such function");
    if (request.method !== "POST") throw new Refusal(405, "expected POST");

    const review = parseReview(await readBody(request));
    const mask = new Mask();
    const timeoutMs = Math.round(budgetMs(fn) - (performance.now() - arrived));
    const verdict = await judge(door.court, fn, review, { failOpen: policy === "Ignore", timeoutMs, mask });
    response.writeHead(200, { "content-type": "application/json" }).end(formatResponse(review.uid, verdict));
    telemetry.metrics.verdicts.inc({ function: name, outcome: verdict.outcome });
    telemetry.metrics.verdictSeconds.observe({ function: name }, (performance.now() - arrived) / 1000);
    door.verdicts.add(fn, review, verdict, mask);
  }

  const server = createServer(
    { ...tls, keepAliveTimeout: KEEP_ALIVE_MS, requestTimeout: 30_000, headersTimeout: 10_000 },
    (request, response) => {
      answer(request, response).catch((error: Error) => {
        if (response.headersSent) return;
        const status = error instanceof Refusal ? error.status : error instanceof MalformedReview ? 400 : 500;
        response.writeHead(status, { "content-type": "text/plain", connection: "close" }).end(`${error.message}\n`);
      });
    },
  );
  return server;
}

/** Leaves time for the answer to get back before the API server stops waiting. */
function budgetMs(fn: Admitter): number {
  const timeoutMs = 1000 * timeoutSecondsOf(fn);
  return timeoutMs - Math.min(1000, timeoutMs / 4);
}

function readBody(request: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const refuse = (): void => reject(new Refusal(413, `a review may have at most ${LARGEST_REVIEW} bytes`));
    if (Number(request.headers["content-length"]) > LARGEST_REVIEW) return refuse();
    const chunks: Buffer[] = [];
    let size = 0;
    request.on("data", (chunk: Buffer) => ((size += chunk.length) > LARGEST_REVIEW ? refuse() : chunks.push(chunk)));
    request.on("end", () => resolve(Buffer.concat(chunks).toString()));
    request.on("error", reject);
  });
}
