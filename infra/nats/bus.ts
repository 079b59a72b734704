import { connect, createInbox, Events, MsgHdrsImpl, type Msg, type NatsConnection, type PublishOptions } from "nats";
import { createController } from "../loops/waiting.ts";
import { accessFromEnvironment, securityOptions, type NatsAccess } from "./access.ts";
import { Requests } from "./requests.ts";

export type Headers = Record<string, string | number>;
export type Reply = Msg;

const REQUEST_TIMEOUT_MS = 5000;

/** The server refused a JetStream request. The codes are the server's `err_code`s. */
export class JetStreamError extends Error {
  static readonly CONSUMER_NOT_FOUND = 10014;
  static readonly NO_MESSAGE = 10037;
  static readonly SEQUENCE_NOT_FOUND = 10043;
  static readonly DELETE_FAILED = 10057;
  static readonly STREAM_NAME_TAKEN = 10058;
  static readonly STREAM_NOT_FOUND = 10059;
  static readonly WRONG_LAST_SEQUENCE = 10071;

  constructor(
    readonly code: number,
    description: string,
  ) {
    super(`NATS: ${description}`);
  }

  /** For `catch`: turns these codes into undefined, and throws anything else again. */
  static tolerate(...codes: number[]): (error: unknown) => undefined {
    return (error) => {
      if (error instanceof JetStreamError && codes.includes(error.code)) return undefined;
      throw error;
    };
  }
}

export function textOf(data: Uint8Array): string {
  return Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString();
}

/** The client's own way to build headers costs more than all the rest of a publish. */
class EncodedHeaders extends MsgHdrsImpl {
  readonly #bytes: Uint8Array;

  constructor(fields: Headers) {
    super();
    let text = "NATS/1.0\r\n";
    for (const name in fields) {
      const line = `${name}: ${fields[name]}`;
      if (/[\r\n]/.test(line)) throw new TypeError(`the NATS header ${JSON.stringify(name)} holds a line break`);
      text += `${line}\r\n`;
    }
    this.#bytes = Buffer.from(`${text}\r\n`);
  }

  override encode(): Uint8Array {
    return this.#bytes;
  }
}

/** One connection to NATS, which reconnects for ever. Requests fail at once while it is down. */
export class Bus {
  readonly #connection: NatsConnection;
  readonly #inboxPrefix: string | undefined;
  readonly #inbox: string;
  readonly #awaited = new Requests();
  readonly #outbox: [subject: string, data: Uint8Array, options: PublishOptions][] = [];
  #requests = 0;
  #link = createController();

  /** Takes comma-separated URLs, each with an optional `user:password@` or `token@`. */
  static async connect(urls: string, access: NatsAccess = accessFromEnvironment()): Promise<Bus> {
    const servers = urls.split(",").map((url) => {
      const full = url.includes("://") ? url.trim() : `nats://${url.trim()}`;
      if (!URL.canParse(full)) throw new TypeError("the NATS URL must look like nats://HOST:PORT");
      return new URL(full);
    });
    const hosts = servers.map(({ host }) => host);
    const security = securityOptions(servers, access);
    const connection = await connect({
      ...security,
      servers: hosts,
      // The client's own look-ups ignore the search domains that a pod's names depend on.
      resolve: false,
      name: "watchbill",
      maxReconnectAttempts: -1,
      reconnectTimeWait: 250,
      pingInterval: 5000,
      timeout: REQUEST_TIMEOUT_MS,
    }).catch((cause: Error) => {
      throw new Error(`cannot connect to NATS at ${hosts.join(", ")}: ${cause.message}`, { cause });
    });
    return new Bus(connection, security.inboxPrefix);
  }

  private constructor(connection: NatsConnection, inboxPrefix: string | undefined) {
    this.#connection = connection;
    this.#inboxPrefix = inboxPrefix;
    this.#inbox = `${this.newInbox()}.`;
    this.subscribe(`${this.#inbox}*`, (reply) => this.#awaited.answer(reply));
    void this.#followStatus();
    void connection.closed().then(() => this.#dropLink());
  }

  /** Aborts when the present link to a server is lost. */
  get link(): AbortSignal {
    return this.#link.signal;
  }

  /** The largest message, headers included, that the server takes. */
  get maxPayload(): number {
    return this.#connection.info?.max_payload ?? 1024 * 1024;
  }

  get clustered(): boolean {
    return this.#connection.info?.cluster !== undefined;
  }

  /** True once the client has given up, as it does when its credentials are refused. */
  get closed(): boolean {
    return this.#connection.isClosed();
  }

  request(
    subject: string,
    body: string | Uint8Array,
    fields?: Headers,
    timeoutMs = REQUEST_TIMEOUT_MS,
  ): Promise<Reply> {
    return new Promise((resolve, reject) => {
      this.link.throwIfAborted();
      const reply = this.#inbox + (this.#requests++).toString(36);
      this.send(subject, body, reply, fields);
      this.#awaited.add(reply, { subject, expiresAt: performance.now() + timeoutMs, resolve, reject });
    });
  }

  /** Stores a message in the stream that takes its subject, and gives its sequence. */
  publish(subject: string, body: string | Uint8Array, fields?: Headers, timeoutMs?: number): Promise<number> {
    return this.request(subject, body, fields, timeoutMs).then(sequenceOf);
  }

  /** Calls the JetStream API. */
  async api<Response>(path: string, body?: object, timeoutMs?: number): Promise<Response> {
    return parseResponse(await this.request(`$JS.API.${path}`, body ? JSON.stringify(body) : "", undefined, timeoutMs));
  }

  /**
   * Sends without waiting for anyone to receive it. All that one turn of the event loop sends leaves in one system
   * call, which costs far more than a message does.
   */
  send(subject: string, body: string | Uint8Array, reply?: string, fields?: Headers): void {
    const headers = fields && new EncodedHeaders(fields);
    const data = typeof body === "string" ? Buffer.from(body) : body;
    if (this.#outbox.push([subject, data, { reply, headers }]) === 1) setImmediate(() => this.#flush());
  }

  /** Returns a function that ends the subscription. */
  subscribe(subject: string, receive: (message: Reply) => void): () => void {
    const subscription = this.#connection.subscribe(subject, {
      callback: (error, message) => void (error || receive(message)),
    });
    return () => subscription.unsubscribe();
  }

  newInbox(): string {
    return createInbox(this.#inboxPrefix);
  }

  async close(): Promise<void> {
    this.#flush();
    // The client writes in a microtask, and drops what it has not written.
    await Promise.resolve();
    await this.#connection.close();
  }

  #flush(): void {
    for (const [subject, data, options] of this.#outbox.splice(0)) {
      try {
        this.#connection.publish(subject, data, options);
      } catch (error) {
        this.#awaited.fail(options.reply ?? "", error as Error);
      }
    }
  }

  async #followStatus(): Promise<void> {
    for await (const { type, permissionContext } of this.#connection.status()) {
      if (permissionContext) this.#refuse(permissionContext.subject);
      if (type === Events.Disconnect) this.#dropLink();
      if (type === Events.Reconnect) this.#link = createController();
    }
  }

  /** The server names only the subject of a request that it forbids, and never answers it. */
  #refuse(forbidden: string): void {
    const error = new Error(`NATS: this user may not publish to ${forbidden}`);
    this.#awaited.failAll(error, ({ subject }) => subject === forbidden);
  }

  #dropLink(): void {
    const error = new Error("the connection to NATS is down");
    this.#link.abort(error);
    this.#outbox.length = 0;
    this.#awaited.failAll(error);
  }
}

function sequenceOf(acknowledgement: Reply): number {
  return parseResponse<{ seq: number }>(acknowledgement).seq;
}

function parseResponse<Response>(reply: Reply): Response {
  const response = JSON.parse(textOf(reply.data)) as Response & { error?: { err_code: number; description: string } };
  if (response.error) throw new JetStreamError(response.error.err_code, response.error.description);
  return response;
}
