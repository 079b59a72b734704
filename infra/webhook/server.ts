import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer, type Server } from "node:https";
import type { TLSSocket } from "node:tls";
import { judge, type Admitter, type Court } from "../admission/judge.ts";
import { forRecord, type RecordedVerdict } from "../admission/recorded-verdict.ts";
import { RequestMask } from "../admission/request-mask.ts";
import { formatResponse, MalformedReview, parseReview, type Verdict } from "../admission/review.ts";
import type { VerdictLog } from "../admission/verdict-log.ts";
import type { RemoteAdmitter } from "../calls/remote-admission.ts";
import { CONVERT } from "../crds/address.ts";
import { readBody } from "../http/body.ts";
import { Refusal } from "../http/refusal.ts";
import { pause } from "../loops/waiting.ts";
import { admissionSpan, concluded } from "../telemetry/spans.ts";
import { traced } from "../telemetry/tracing.ts";
import type { Conversion } from "./conversion.ts";
import { LONGEST_TIMEOUT_SECONDS, timeoutSecondsOf } from "./entries.ts";
import { VERSION_HEADER } from "./probe.ts";
import type { KeyPair } from "./x509.ts";

/** An update carries two objects of up to 3 MiB each. */
const LARGEST_REVIEW = 8 * 1024 * 1024;
/** Longer than the API server keeps an idle connection, so that it never sends on one that is closing. */
const KEEP_ALIVE_MS = 120_000;
/** After this long without a call, the API server is taken to have turned elsewhere. */
const CALM_MS = 300;
/** A load balancer may go on sending calls until the port closes. */
const LINGER_MS = 2000;

export interface Door {
  court: Court;
  /** The functions that run in other processes. */
  remotes: ReadonlyMap<Admitter, RemoteAdmitter>;
  verdicts: VerdictLog;
  conversions: readonly Conversion[];
  version: string;
  leaving: AbortSignal;
  /** With it, a caller must also show a client certificate from this authority. */
  clientAuthority?: string;
  /** Whether a caller that knows this token is the API server. */
  admits(token: string): boolean | Promise<boolean>;
  /** Whether the webhooks with this token call every function that this replica would have them call. */
  isCovered(token: string): boolean;
  /** The API server has given up on a call. */
  onAbandoned(): void;
}

/**
 * Serves `POST /<token>/<function>/<failure policy>`. Without the token, a caller learns nothing and leaves no trace.
 *
 * `POST /convert/<CRD>` is open to all, since it only hands a caller's own objects back. The API server shows no client
 * certificate there, and would end every watch on the kind whenever a token in the CRD was replaced.
 */
export class WebhookServer {
  readonly #functions: Map<string, Admitter>;
  readonly #server: Server;
  #certificate: string | undefined;
  #calls = 0;
  #lastCallAt = 0;

  constructor(private readonly door: Door) {
    this.#functions = new Map(door.court.service.admission.map((fn) => [fn.name, fn]));
    const tls = { requestCert: !!door.clientAuthority, rejectUnauthorized: false };
    const timeouts = { keepAliveTimeout: KEEP_ALIVE_MS, requestTimeout: 30_000, headersTimeout: 10_000 };
    this.#server = createServer({ ...tls, ...timeouts }, (request, response) => {
      this.#answer(request, response).catch((error: Error) => {
        const status = error instanceof Refusal ? error.status : error instanceof MalformedReview ? 400 : 500;
        if (!response.headersSent) this.#send(response, status, `${error.message}\n`);
      });
    });
  }

  present({ cert, key }: KeyPair): void {
    if (cert !== this.#certificate) this.#server.setSecureContext({ cert, key, ca: this.door.clientAuthority });
    this.#certificate = cert;
  }

  async listen(host: string, port: number): Promise<void> {
    await once(this.#server.listen(port, host), "listening");
  }

  /** Waits for callers to turn elsewhere, and answers every call that has come. */
  async close(): Promise<void> {
    this.#lastCallAt = performance.now();
    await this.#calm(LINGER_MS);
    this.#server.close();
    await this.#calm(1000 * LONGEST_TIMEOUT_SECONDS);
    this.#server.closeAllConnections();
  }

  async #calm(withinMs: number): Promise<void> {
    const isBusy = (): boolean => this.#calls > 0 || performance.now() - this.#lastCallAt < CALM_MS;
    for (const end = performance.now() + withinMs; isBusy() && performance.now() < end;) await pause(20);
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { door } = this;
    const arrived = performance.now();
    const [, token = "", name = "", policy, query] = (request.url ?? "").split(/[/?]/);
    if (token === CONVERT) return this.#convert(name, request, response);
    const isCertified = !door.clientAuthority || hasCertificate(request.socket as TLSSocket);
    if (!isCertified || !(await door.admits(token))) throw new Refusal(404, "not found");
    if (request.socket.destroyed) return door.onAbandoned();
    this.#count(response);
    response.on("close", () => {
      if (!response.writableFinished) door.onAbandoned();
    });
    if (request.method !== "POST") throw new Refusal(405, "expected POST");

    const review = parseReview(String(await readBody(request, request.headers["content-length"], LARGEST_REVIEW)));
    const fn = this.#functions.get(name);
    if (!fn) return this.#answerForOtherVersion(response, review.uid, token);

    const mask = new RequestMask();
    const timeoutMs = Math.round(budgetMs(fn, query) - (performance.now() - arrived));
    const failOpen = policy === "ignore";
    const { verdict, record } = await traced<{ verdict: Verdict; record?: RecordedVerdict }>(
      () => admissionSpan(name, review, request.headers),
      async () =>
        door.remotes.get(fn)?.judge(review, failOpen, timeoutMs) ?? {
          verdict: await judge(door.court, fn, review, { failOpen, timeoutMs, mask }),
        },
      (reply) => concluded(reply.verdict),
    );
    this.#send(response, 200, formatResponse(review.uid, verdict));
    const { metrics } = door.court.telemetry;
    metrics.verdicts.inc({ function: name, outcome: verdict.outcome });
    metrics.verdictSeconds.observe({ function: name }, (performance.now() - arrived) / 1000);
    door.verdicts.add(fn, review, record ?? forRecord(verdict, mask));
  }

  async #convert(name: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const conversion = this.door.conversions.find((each) => each.name === name);
    if (request.method !== "POST") return this.#send(response, 405, "expected POST\n", conversion?.versions ?? "none");
    this.#count(response);
    const body = await readBody(request, request.headers["content-length"], LARGEST_REVIEW);
    const answer = conversion?.answer(String(body));
    if (answer) this.#send(response, 200, answer);
    else this.#sendElsewhere(response, "this replica cannot convert that version\n");
  }

  #count(response: ServerResponse): void {
    this.#calls++;
    response.on("close", () => {
      this.#calls--;
      this.#lastCallAt = performance.now();
    });
  }

  /** A function that another version adds need not guard yet. One that replaces a function of ours must. */
  #answerForOtherVersion(response: ServerResponse, uid: string, token: string): void {
    if (this.door.isCovered(token)) {
      return this.#send(response, 200, formatResponse(uid, { outcome: "allowed", allowed: true, warnings: [] }));
    }
    this.#sendElsewhere(response, "this replica has no such function\n");
  }

  /** The API server then tries again on another connection, which may lead to a replica with that code. */
  #sendElsewhere(response: ServerResponse, reason: string): void {
    response.setHeader("retry-after", 0).setHeader("connection", "close");
    this.#send(response, 429, reason);
  }

  #send(response: ServerResponse, status: number, body: string, version = this.door.version): void {
    // Closing a connection unannounced could cut off the next call on it.
    if (this.door.leaving.aborted) response.setHeader("connection", "close");
    else response.setHeader(VERSION_HEADER, version);
    response.statusCode = status;
    response.setHeader("content-type", status === 200 ? "application/json" : "text/plain").end(body);
  }
}

/** Node calls a resumed TLS 1.3 session authorized even if it began without a certificate. */
function hasCertificate(socket: TLSSocket): boolean {
  return socket.authorized && socket.getPeerX509Certificate() !== undefined;
}

/** Leaves time for the answer to get back. The API server says how long it will wait, which may be less than we asked. */
function budgetMs(fn: Admitter, query = ""): number {
  const granted = Number(/^timeout=(\d+)s$/.exec(query)?.[1] ?? Infinity);
  const timeoutMs = 1000 * Math.min(timeoutSecondsOf(fn), granted);
  return timeoutMs - Math.min(1000, timeoutMs / 4);
}
