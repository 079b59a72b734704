import { formatKind, messageOf } from "../../shared/index.ts";
import { CLOCK_MARGIN_MS, DELIVER, type DeliveryCall, type DeliveryReply } from "../calls/protocol.ts";
import { isPostponed, type RemoteFunction } from "../calls/remote-function.ts";
import { isAbridged } from "../events/object-event.ts";
import type { AnyEvent } from "../http/binding.ts";
import { CallError, Endpoint } from "../http/endpoint.ts";
import { CallKey } from "../http/signature.ts";
import { actingAs } from "../kube/acting.ts";
import { Inquirer } from "../kube/inquiries.ts";
import { createController, onAbort } from "../loops/waiting.ts";
import type { LoadedSink } from "../project/service.ts";
import type { ServiceSession } from "../session.ts";
import { asApiServerSource } from "./api-server-source.ts";
import { postmarkOf } from "./dead-letters.ts";
import { GAP, type Outgoing } from "./events.ts";
import { handleEvent } from "./handler.ts";
import { isRetriable, LONGEST_ERROR, type Failure } from "./retries.ts";

const ATTEMPT_OVER = new Error("the attempt is over");
const BODY_KEPT = 1024;

/** Where a sink's events go: its code in this process, its code behind HTTP, or a URL. No attempt throws. */
export class Destination {
  readonly #inquirer: Inquirer;
  /** Where `serve` hosts its code. */
  readonly #hosted: RemoteFunction | undefined;
  #key: CallKey | undefined;
  #url: Endpoint | undefined;

  constructor(
    private readonly session: ServiceSession,
    private readonly sink: LoadedSink,
  ) {
    this.#hosted = session.remotes?.functions.get(sink.name);
    this.#inquirer = actingAs(sink.name, new Inquirer(session.api));
  }

  get inProcess(): boolean {
    return !this.sink.url && !this.#hosted;
  }

  /** A consumer of ApiServerSource would not know what to make of one. */
  get takesGaps(): boolean {
    return this.sink.url ? !this.#mode : !!this.sink.definition.gap;
  }

  get #mode(): "resource" | "ref" | undefined {
    const { shape = "watchbill" } = this.sink;
    return shape === "watchbill" ? undefined : shape === "apiserversource-resource" ? "resource" : "ref";
  }

  /** Throws while the sink's key cannot be read, so that nothing goes out unsigned. */
  async open(): Promise<void> {
    const { url, keyFile } = this.sink;
    this.#key = keyFile ? await CallKey.read(keyFile) : undefined;
    this.#url = url ? new Endpoint(url, this.#key) : undefined;
  }

  /** Waits for a function behind HTTP, so that a cold start uses up no attempt's time, and an outage no retries. */
  async ready(closing: AbortSignal): Promise<void> {
    if (!this.#hosted) return;
    let unlink: (() => void) | undefined;
    await Promise.race([this.#hosted.ready(), new Promise<void>((resolve) => (unlink = onAbort(closing, resolve)))]);
    unlink?.();
    closing.throwIfAborted();
  }

  send(event: Outgoing, closed: AbortSignal): Promise<Failure | undefined> {
    const { session, sink } = this;
    if (this.#hosted) return this.#call(this.#hosted, { event }, closed);
    return this.#inTime(closed, async (signal) => {
      if (this.#url) return this.#post(this.#url, await this.#shape(event), signal);
      const host = { inquirer: this.#inquirer, log: session.telemetry.log, namespaces: session.service.namespaces };
      return handleEvent(host, sink, event, signal);
    });
  }

  sendDead(url: string, event: Outgoing, failure: Failure, closed: AbortSignal): Promise<Failure | undefined> {
    const { service } = this.session;
    // The rest of a URL is often a password.
    const intended = this.sink.url ? new URL(this.sink.url).origin : `watchbill:${service.name}/${this.sink.name}`;
    return this.#inTime(closed, async (signal) => {
      const letter = { ...(await this.#shape(event)), ...postmarkOf(intended, failure) };
      return this.#post(new Endpoint(url, this.#key), letter, signal);
    });
  }

  /** Whatever stands between the dispatcher and a function's code may be put right, so none of it is final. */
  async #call(hosted: RemoteFunction, call: DeliveryCall, signal: AbortSignal): Promise<Failure | undefined> {
    const deadline = Date.now() + this.sink.timeoutMs;
    try {
      return (await hosted.call<DeliveryReply>(DELIVER, call, { deadline, signal })).failure;
    } catch (error) {
      const isRefused = error instanceof CallError && error.refused;
      return {
        error: messageOf(error).slice(0, LONGEST_ERROR),
        postponed: isRefused && isPostponed(error),
        busyUntil: isRefused ? undefined : deadline + CLOCK_MARGIN_MS,
      };
    }
  }

  async #inTime(
    closed: AbortSignal,
    attempt: (signal: AbortSignal) => Promise<Failure | undefined>,
  ): Promise<Failure | undefined> {
    const { timeoutMs } = this.sink;
    const controller = createController();
    const timer = setTimeout(() => controller.abort(new Error(`timed out after ${timeoutMs / 1000} s`)), timeoutMs);
    const unlink = onAbort(closed, () => controller.abort(ATTEMPT_OVER));
    try {
      return await attempt(controller.signal);
    } catch (error) {
      return { error: messageOf(error).slice(0, LONGEST_ERROR) };
    } finally {
      clearTimeout(timer);
      unlink();
      if (this.inProcess) controller.abort(ATTEMPT_OVER);
    }
  }

  async #post(endpoint: Endpoint, event: AnyEvent, signal: AbortSignal): Promise<Failure | undefined> {
    // A signature covers only the body, which in binary mode does not say what happened to the object.
    const answer = await endpoint.post(event, signal, this.sink.format ?? (this.#key ? "structured" : "binary"));
    const { status, body } = answer;
    if (status >= 200 && status < 300) return undefined;
    const retryAfterMs = status === 429 || status === 503 ? answer.retryAfterMs : undefined;
    const failure = { status, body: body.toString("utf8", 0, BODY_KEPT), retryAfterMs };
    return { ...failure, error: `answered ${status}`, final: !isRetriable(status) };
  }

  async #shape(event: Outgoing): Promise<AnyEvent> {
    const mode = this.#mode;
    if (!mode || event.type === GAP) return event;
    const { api, store } = this.session;
    const { selector, for: kinds } = this.sink.definition;
    const shaped = asApiServerSource(event, { mode, server: api.server, selector });
    const { object } = event.data;
    const kind = kinds.find((each) => formatKind(each) === formatKind(object));
    if (kind && shaped.data === object && isAbridged(object)) {
      // Its consumers count on a whole object, so a newer version serves them better than metadata.
      const live = await store.complete(kind, object);
      if (live?.metadata.uid === object.metadata.uid) shaped.data = live;
    }
    return shaped;
  }
}
