import { randomBytes, randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { ApiError, formatKind, isApiError, KindUnavailableError, type Kind } from "../../shared/index.ts";
import { cloudEvent, STRUCTURED } from "../events/cloud-event.ts";
import { LIST_KEYS, LISTED, SYNCED, type ListEvent } from "../events/records.ts";
import { ConnectionError, type ApiClient } from "../kube/client.ts";
import { apiFor } from "../kube/clusters.ts";
import { asMetadata, discover, listPages, notServed, typed, type Resource } from "../kube/resources.ts";
import { serverStart, watchEvents } from "../kube/watch.ts";
import { createController, onAbort, pause, together } from "../loops/waiting.ts";
import type { Platform } from "../nats/layout.ts";
import { clusterId, watchId } from "../nats/subjects.ts";
import { checkpointKey, type Checkpoint } from "../state/checkpoint.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";
import { Backoff } from "./backoff.ts";
import { FRESH_MS, type Contact } from "./contact.ts";
import { Publisher, type Position } from "./publisher.ts";
import type { Sighting } from "./recorder.ts";

const SAVE_EVERY_MS = 250;
const LOOK_FOR_KIND_EVERY_MS = 2000;
const SHORTEST_WATCH_MS = 1000;
const MEET_EVERY_MS = 500;
const SERVERS_REMEMBERED = 16;
/** Refusals that cast no doubt on the resume point. */
const PASSING = [401, 403, 429, 503];
/** Refusals that are no sign of an API server that is going away. */
const IN_CONTACT = [410, 429];

export interface ReflectorContext {
  api: ApiClient;
  platform: Platform;
  telemetry: Telemetry;
  contact: Contact;
  confirmLease: () => Promise<void>;
  /** The end of EVENTS before this bridge wrote to it; Infinity once the checkpoint has been checked against it. */
  eventsEnd: number;
  /** A watch that has been silent for this long is opened again. */
  silenceMs: number;
}

type Resume = NonNullable<Checkpoint["resume"]>;

interface Server {
  api: ApiClient;
  /** When its process started, if it will say. */
  start: string | undefined;
  isKnown: boolean;
  askedAt: number;
}

/**
 * Lists and watches one kind into NATS. Trouble with the API server is retried here, for ever. Trouble with NATS is
 * thrown, and the next reflector starts from the checkpoint, which only ever moves behind acknowledged writes.
 */
export class Reflector {
  readonly #publisher: Publisher;
  readonly #key: string;
  readonly #label: string;
  #checkpoint: Checkpoint;
  #saved: { value?: Checkpoint; sequence: number } = { sequence: 0 };
  #saving: Promise<void> = Promise.resolve();
  /** Runs ahead of the checkpoint's while the watch repeats changes that STATE already has. */
  #resume: Resume | undefined;
  /** If the API server will not say when it started, only unbroken contact since a list rules out a restore of etcd. */
  #inContact: ApiClient | undefined;

  constructor(
    private readonly kind: Kind,
    private readonly context: ReflectorContext,
    private readonly report: (problem?: string) => void,
  ) {
    this.#publisher = new Publisher(kind, context.platform, context.telemetry.metrics, context.confirmLease);
    this.#key = checkpointKey(watchId(kind));
    this.#label = formatKind(kind);
    this.#checkpoint = {
      lineage: randomUUID(),
      since: new Date().toISOString(),
      secret: kind.secret,
      stateSequence: 0,
      eventsSequence: 0,
    };
  }

  async run(signal: AbortSignal): Promise<void> {
    await this.#restore(signal);
    await together(signal, [
      (scope) => this.#follow(scope),
      async (scope) => {
        while (!scope.aborted) await pause(SAVE_EVERY_MS, scope).then(() => this.#save());
      },
    ]).finally(() => this.context.contact.lose());
    await this.#save();
  }

  async #restore(signal: AbortSignal): Promise<void> {
    const stored = await this.context.platform.state.get<Checkpoint>(this.#key);
    if (stored) {
      this.#saved = { sequence: stored.sequence };
      this.#checkpoint = { ...stored.value, secret: this.kind.secret };
      if (!isDeepStrictEqual(stored.value.secret, this.kind.secret)) this.#checkpoint.resume = undefined;
      if (stored.value.eventsSequence > this.context.eventsEnd) this.#checkpoint.lineage = randomUUID();
    }
    // Writing it back makes a former bridge's next save fail.
    await this.#save({ eventsSequence: 0 });
    this.context.eventsEnd = Infinity;
    this.#resume = this.#checkpoint.resume;
    await this.#publisher.recover(this.#checkpoint, signal);
  }

  async #follow(signal: AbortSignal): Promise<void> {
    const backoff = new Backoff();
    while (!signal.aborted) {
      try {
        const server = await this.#meet(signal);
        const { resource } = this.#checkpoint;
        if (resource && this.#resume) await this.#watch(resource, this.#resume, signal);
        else await this.#watch(...(await this.#list(server, signal)), signal);
      } catch (error) {
        if (signal.aborted) return;
        const missing = error instanceof KindUnavailableError || isApiError(error, 404);
        if (!missing && !(error instanceof ApiError) && !(error instanceof ConnectionError)) throw error;
        const problem = missing ? notServed(this.kind).message : error.message;
        if (problem !== this.#checkpoint.problem) {
          this.context.telemetry.log[missing ? "debug" : "warn"](
            { kind: this.#label, error: problem },
            "cannot watch; retrying",
          );
        }
        // A missing CRD is trouble for the services that need it, not for the bridge.
        this.report(missing ? undefined : problem);
        if (!(error instanceof ConnectionError || isApiError(error, ...PASSING))) this.#resume = undefined;
        if (!missing) this.#doubt(error);
        await this.#save({ problem, ...(missing && { served: false, resume: undefined }) });
        await (missing ? pause(LOOK_FOR_KIND_EVERY_MS, signal) : this.#stayInContact(backoff.next(), signal));
      }
    }
  }

  /** Asks which API server answers. Any that the kind has not been listed from may stand on a restored etcd. */
  async #meet(signal: AbortSignal): Promise<Server> {
    const api = await apiFor(this.context.api, this.kind.cluster);
    const askedAt = performance.now();
    const start = await serverStart(api, signal);
    const isKnown = start ? !!this.#checkpoint.servers?.includes(start) : this.#inContact === api;
    if (isKnown) this.context.contact.heard(askedAt);
    else {
      this.context.contact.lose();
      this.#resume = undefined;
    }
    return { api, start, isKnown, askedAt };
  }

  #doubt(error: unknown): void {
    if (isApiError(error, ...IN_CONTACT)) return;
    this.#inContact = undefined;
    this.context.contact.lose();
  }

  /** A pause after a failure. Functions go on meanwhile, for as long as a known server answers. */
  async #stayInContact(ms: number, signal: AbortSignal): Promise<void> {
    const end = performance.now() + ms;
    while (performance.now() < end && !signal.aborted) {
      await this.#meet(signal).catch((error: unknown) => this.#doubt(error));
      const left = Math.max(0, end - performance.now());
      await pause(this.context.contact.isFresh ? Math.min(left, MEET_EVERY_MS) : left, signal);
    }
  }

  /** Brings STATE into line with a fresh list. Nothing counts as deleted until the last page has come. */
  async #list(server: Server, signal: AbortSignal): Promise<[Resource, Resume]> {
    const { api, telemetry, contact } = this.context;
    const publisher = this.#publisher;
    const resource = await discover(api, this.kind, signal);
    const origin = this.#checkpoint.resource ? "relist" : "list";
    const listId = (publisher.listId = randomBytes(6).toString("hex"));
    publisher.forgetReplay();
    // A kind that was missing is now merely not synced.
    await this.#save({ resume: undefined, served: this.#checkpoint.served || undefined });
    telemetry.metrics.lists.inc({ kind: this.#label });

    const listed = new Set<string>();
    let resourceVersion = "";
    const accept = this.kind.projection === "metadata" ? asMetadata("PartialObjectMetadataList") : undefined;
    for await (const page of listPages(api, resource, { accept, signal })) {
      // Changes before this point may have been missed.
      if (!resourceVersion) await this.#tellHistory(LISTED, listId, { ...resource, origin, secret: this.kind.secret });
      resourceVersion = page.resourceVersion;
      for (const object of page.items) listed.add(publisher.idOf(object));
      const type = origin === "list" ? "ADDED" : "LISTED";
      const sightings = page.items.map((object): Sighting => ({ type, object }));
      this.#advance(undefined, await publisher.publish(sightings, origin));
    }
    const position = await publisher.deleteUnlisted(listed, origin, signal);
    // What history knew from before this cache began, and has not heard of again, is gone.
    if (origin === "list") await this.#tellHistory(SYNCED, `${listId}.synced`, { since: this.#checkpoint.since });
    const resume = { resourceVersion, listId };
    this.#advance(resume, position);
    this.#inContact = server.api;
    const servers = [server.start ?? "", ...(this.#checkpoint.servers ?? [])].slice(0, SERVERS_REMEMBERED);
    const news = !server.isKnown && { servers, era: server.start ?? listId };
    await this.#save({ resource, served: true, problem: undefined, ...news });
    contact.heard(server.askedAt);
    return [resource, resume];
  }

  async #tellHistory(type: ListEvent["type"], id: string, data: object): Promise<void> {
    const notice = cloudEvent(type, `/clusters/${clusterId(this.kind.cluster)}`, id, data);
    await this.context.platform.events.publish(LIST_KEYS + watchId(this.kind), JSON.stringify(notice), STRUCTURED);
  }

  async #watch(resource: Resource, resume: Resume, signal: AbortSignal): Promise<void> {
    const { api, telemetry, silenceMs, contact } = this.context;
    const accept = this.kind.projection === "metadata" ? asMetadata("PartialObjectMetadata") : undefined;
    const expectedKind = accept ? "PartialObjectMetadata" : resource.kind;
    const opened = performance.now();
    let { resourceVersion } = resume;
    this.#publisher.listId = resume.listId;
    // A write that fails must also end a watch that has gone quiet.
    const watching = createController();
    const unlink = onAbort(signal, () => watching.abort(signal.reason));
    let written: Promise<void> | undefined;

    try {
      const request = { resourceVersion, accept, silenceMs, signal: watching.signal };
      for await (const events of watchEvents(api, resource, request)) {
        contact.stopListening();
        const sightings: Sighting[] = [];
        for (const { type, object } of events) {
          if (object?.kind !== expectedKind || !object.metadata?.resourceVersion) {
            telemetry.log.warn({ kind: this.#label, found: object?.kind }, "skipped a watch event of the wrong kind");
            continue;
          }
          resourceVersion = object.metadata.resourceVersion;
          if (type !== "BOOKMARK") sightings.push({ type, object: typed(resource, object) });
        }
        written = this.#publish(sightings, { ...resume, resourceVersion });
        written.catch((error: unknown) => watching.abort(error));
        await this.#waitForNats(this.#publisher.room());
        if (contact.isFading) {
          if (!(await this.#meet(signal)).isKnown) return;
          // However late the answer came, the watch was open before it.
          contact.heard(performance.now());
        }
        contact.listen();
      }
    } catch (error) {
      this.#doubt(error);
      throw error;
    } finally {
      contact.stopListening();
      unlink();
      // Trouble with NATS takes the place of any error from the watch.
      await this.#waitForNats(written);
    }
    if (resourceVersion === resume.resourceVersion && performance.now() - opened < SHORTEST_WATCH_MS) {
      throw new ConnectionError("the API server closed the watch at once");
    }
  }

  /** A server that does not say when it started may be replaced during a long wait, without a sign. */
  async #waitForNats(wait: Promise<void> | undefined): Promise<void> {
    const began = performance.now();
    await wait;
    if (performance.now() - began > FRESH_MS) this.#inContact = undefined;
  }

  async #publish(sightings: Sighting[], resume: Resume): Promise<void> {
    this.#advance(resume, await this.#publisher.publish(sightings, "watch"));
    this.#checkpoint.problem = undefined;
    this.report();
    this.context.telemetry.metrics.lastContact.set({ kind: this.#label }, Date.now() / 1000);
  }

  #advance(resume: Resume | undefined, position: Position): void {
    this.#resume = resume;
    if (position) Object.assign(this.#checkpoint, { resume, ...position });
  }

  #save(changes: Partial<Checkpoint> = {}): Promise<void> {
    Object.assign(this.#checkpoint, changes);
    return (this.#saving = this.#saving.then(async () => {
      const value = { ...this.#checkpoint };
      if (isDeepStrictEqual(value, this.#saved.value)) return;
      await this.context.confirmLease();
      const sequence = await this.context.platform.state.swap(this.#key, this.#saved.sequence, value);
      if (sequence === undefined) throw new Error("the checkpoint was changed by another bridge");
      this.#saved = { value, sequence };
    }));
  }
}
