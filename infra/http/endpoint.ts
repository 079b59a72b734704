import type { IncomingHttpHeaders } from "node:http";
import { Agent } from "undici";
import { messageOf } from "../../shared/index.ts";
import { answered, requestSpan } from "../telemetry/spans.ts";
import { traceContext, traced } from "../telemetry/tracing.ts";
import { parseJson, toHttp, type AnyEvent, type Mode } from "./binding.ts";
import { readBody } from "./body.ts";
import { replyId, type CallKey } from "./signature.ts";

/** Room for a batch of the largest objects that Kubernetes stores, each with its previous version. */
export const LARGEST_MESSAGE = 32 * 1024 * 1024;
const LONGEST_RETRY_AFTER_MS = 300_000;
/** Says why a call was refused. A body is never quoted, since it may repeat the secrets of the call. */
export const REASON_HEADER = "watchbill-reason";

/** Connections are renewed now and then, so that a pod that has joined a Service gets its share. */
export const httpAgent: Agent = new Agent({
  connect: { timeout: 3000 },
  clientTtl: 30_000,
  headersTimeout: 0,
  bodyTimeout: 0,
});

export interface Answer {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
  retryAfterMs: number | undefined;
}

/** A call that brought no usable answer. */
export class CallError extends Error {
  constructor(
    message: string,
    /** True only if the function certainly did not begin the work. Otherwise it may still be at it. */
    readonly refused: boolean,
    readonly answer?: Answer,
  ) {
    super(message);
  }
}

/** A URL that takes CloudEvents. Redirects are never followed. */
export class Endpoint {
  readonly #url: URL;

  constructor(
    url: string,
    private readonly key: CallKey | undefined,
  ) {
    this.#url = new URL(url);
  }

  /** Sends an event, signed if there is a key, and gives any answer. Getting none is a CallError. */
  async post(event: AnyEvent, signal: AbortSignal, mode?: Mode): Promise<Answer> {
    const { origin, host, pathname, search } = this.#url;
    const { headers, body } = toHttp({ ...traceContext(), ...event }, mode);
    try {
      const send = (): ReturnType<Agent["request"]> =>
        httpAgent.request({
          origin,
          path: pathname + search,
          method: "POST",
          headers: { ...headers, ...traceContext(), ...this.key?.sign(event.id, body) },
          body,
          signal,
        });
      const response = await traced(() => requestSpan("POST", this.#url), send, answered);
      const reply = await readBody(response.body, response.headers["content-length"], LARGEST_MESSAGE).catch(
        (error: unknown) => {
          response.body.destroy();
          throw error;
        },
      );
      const retryAfterMs = delayOf(response.headers["retry-after"]);
      return { status: response.statusCode, headers: response.headers, body: reply, retryAfterMs };
    } catch (cause) {
      const { message, code } = cause as NodeJS.ErrnoException;
      throw new CallError(`no answer from ${host}: ${message || code}`, neverConnected(cause));
    }
  }

  /** Sends an event, and gives the JSON of a reply that a holder of the key has signed. Anything else is a CallError. */
  async call<Reply>(event: AnyEvent, signal: AbortSignal): Promise<Reply> {
    const answer = await this.post(event, signal);
    const { status, headers, body, retryAfterMs } = answer;
    const { host } = this.#url;
    if (status !== 200) {
      // A proxy's 5xx may stand for a reply that was lost on the way.
      const refused =
        (status >= 300 && status < 500 && status !== 408) || (status === 503 && retryAfterMs !== undefined);
      const reason = String(headers[REASON_HEADER] ?? "");
      throw new CallError(`${host} answered ${status}${reason && `: ${reason}`}`, refused, answer);
    }
    if (this.key && !this.key.verifies(replyId(event.id), headers, body)) {
      throw new CallError(`the reply from ${host} is not signed with the function's key`, false, answer);
    }
    try {
      return parseJson(body) as Reply;
    } catch (error) {
      throw new CallError(`the reply from ${host} is unusable: ${messageOf(error)}`, false, answer);
    }
  }
}

function neverConnected(error: unknown): boolean {
  if (error instanceof AggregateError) return error.errors.every(neverConnected);
  const { syscall, code } = error as NodeJS.ErrnoException;
  return syscall === "connect" || syscall === "getaddrinfo" || code === "UND_ERR_CONNECT_TIMEOUT";
}

/** Retry-After holds seconds or a date. */
function delayOf(header: string | string[] | undefined): number | undefined {
  const text = String(header);
  const delay = /^\d+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now();
  return Number.isNaN(delay) ? undefined : Math.min(Math.max(delay, 0), LONGEST_RETRY_AFTER_MS);
}
