import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf } from "../../shared/index.ts";
import { PING, type Call } from "../calls/protocol.ts";
import { cloudEvent } from "../events/cloud-event.ts";
import { fromHttp, toHttp } from "../http/binding.ts";
import { readBody } from "../http/body.ts";
import { LARGEST_MESSAGE, REASON_HEADER } from "../http/endpoint.ts";
import { Refusal } from "../http/refusal.ts";
import { replyId, type CallKey } from "../http/signature.ts";
import type { ApiClient } from "../kube/client.ts";
import { Inquirer } from "../kube/inquiries.ts";
import { createController } from "../loops/waiting.ts";
import type { Service } from "../project/service.ts";
import { hostSink } from "../sinks/hosted.ts";
import { answerTelemetry } from "../telemetry/server.ts";
import { servingSpan } from "../telemetry/spans.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";
import { traced } from "../telemetry/tracing.ts";
import { hostAdmitter } from "./admitter.ts";
import type { Hosted } from "./hosted.ts";
import { hostReconciler } from "./reconciler.ts";

/** Longer than any proxy keeps an idle connection, so that none sends on one that is closing. */
const KEEP_ALIVE_MS = 620_000;
/** What OpenFaaS calls the probes. */
const ALIASES: Record<string, string> = { "/_/health": "/healthz", "/_/ready": "/readyz" };

export interface ServeOptions {
  service: Service;
  /** The functions to host. */
  names: readonly string[];
  key: CallKey;
  api: ApiClient;
  telemetry: Telemetry;
}

/** Hosts functions over HTTP. It keeps nothing that matters, and does no work outside a request. */
export class FunctionServer {
  readonly #hosted = new Map<string, Hosted>();
  readonly #server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
    this.#answer(request, response).catch((error: unknown) => this.#refuse(response, error));
  });
  #closing = false;

  constructor(private readonly options: ServeOptions) {
    const { service, names, api, telemetry } = options;
    const home = { service, api, telemetry, inquirer: new Inquirer(api) };
    const isWanted = ({ name }: { name: string }): boolean => names.includes(name);
    for (const fn of service.functions.filter(isWanted)) this.#hosted.set(fn.name, hostReconciler(fn, home));
    for (const fn of service.admission.filter(isWanted)) this.#hosted.set(fn.name, hostAdmitter(fn, home));
    for (const fn of service.sinks.filter(isWanted)) this.#hosted.set(fn.name, hostSink(fn, home));
  }

  /** Gives the port. */
  async listen(host: string, port: number): Promise<number> {
    await once(this.#server.listen(port, host), "listening");
    this.options.telemetry.health.register("serve").pass();
    return (this.#server.address() as AddressInfo).port;
  }

  /** Finishes the calls that have come. A later one finds the port closed, and its caller knows that nothing ran. */
  async close(): Promise<void> {
    this.#closing = true;
    await once(this.#server.close(), "close");
    await Promise.all([...this.#hosted.values()].map((each) => each.close()));
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { key, service, telemetry } = this.options;
    const { method, headers, url = "" } = request;
    if (method === "GET") return answerTelemetry(telemetry, ALIASES[url] ?? url, response);
    if (method !== "POST") throw new Refusal(405, "expected POST", { allow: "GET, POST" });
    const unsigned = (): Refusal => new Refusal(401, "the call is not signed with the function's key, or is too old");
    if (!headers["webhook-signature"]) throw unsigned();
    const body = await readBody(request, headers["content-length"], LARGEST_MESSAGE);
    const id = String(headers["webhook-id"]);
    if (!key.verifies(id, headers, body)) throw unsigned();

    const event = fromHttp(headers, body);
    if (event.id !== id) throw unsigned();
    const call = event.data as Call | null;
    const hosted = this.#hosted.get(call?.function ?? "");
    if (!call || !hosted) throw new Refusal(404, "data.function names no function that is served here");
    if (hosted.version !== undefined && hosted.version !== call.version) {
      throw new Refusal(409, "the function and its caller are of different versions");
    }
    const operation = event.type === PING ? (): object => ({}) : hosted.operations.get(event.type);
    if (!operation) throw new Refusal(400, "the function takes no events of that type");
    if (!(call.deadline > 0 && Number.isFinite(call.timeoutMs))) throw new Refusal(400, "the call has no deadline");

    const controller = createController();
    const abandon = (): void => controller.abort(new Error("the caller has gone"));
    response.on("close", abandon);
    const data = await traced(
      () => servingSpan(call.function, headers),
      async () => await operation(call as never, controller),
    );
    response.off("close", abandon);
    const source = `/services/${service.name}/functions/${call.function}`;
    const reply = toHttp(cloudEvent(`${event.type}.reply`, source, randomUUID(), data));
    this.#send(response, 200, { ...reply.headers, ...key.sign(replyId(id), reply.body) }, reply.body);
  }

  #refuse(response: ServerResponse, error: unknown): void {
    if (!(error instanceof Refusal)) this.options.telemetry.log.error({ error: messageOf(error) }, "a call failed");
    const { status, message, headers } = error instanceof Refusal ? error : new Refusal(500, "see the function's log");
    const fields = { ...headers, "content-type": "text/plain", [REASON_HEADER]: message };
    if (!response.headersSent) this.#send(response, status, fields, Buffer.from(`${message}\n`));
  }

  #send(response: ServerResponse, status: number, headers: Record<string, string>, body: Buffer): void {
    const closing = this.#closing ? { connection: "close" } : undefined;
    response.writeHead(status, { ...headers, ...closing, "content-length": body.length }).end(body);
  }
}
