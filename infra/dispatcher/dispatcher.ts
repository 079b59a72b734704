import { isDeepStrictEqual } from "node:util";
import { formatKind, InformerFactory, messageOf } from "../../shared/index.ts";
import { runEnqueuer } from "../enqueue/enqueuer.ts";
import { FEEDS_KEY, readFeeds, type Feed } from "../enqueue/feeds.ts";
import { cachedUses, type Declared, type KindUse } from "../host/declarations.ts";
import type { LocalHost } from "../host/scope.ts";
import { IndexReader } from "../indexes/reader.ts";
import { Inquirer } from "../kube/inquiries.ts";
import { notServed } from "../kube/resources.ts";
import { share } from "../leases/share.ts";
import { supervise } from "../loops/supervise.ts";
import { Bell, onAbort, pause, together } from "../loops/waiting.ts";
import { watchId, watchOf } from "../nats/subjects.ts";
import { DEFAULT_API_BUDGET } from "../roles.ts";
import type { ServiceSession } from "../session.ts";
import { stateSource } from "../state/source.ts";
import { countKeys, countPauses } from "./counts.ts";
import type { HeldKey } from "./held-key.ts";
import { Lane } from "./lane.ts";
import { ORDERS_KEY, StandingOrders } from "./orders.ts";
import { echoOf } from "./own-writes.ts";
import { Runner } from "./runner.ts";
import { Shard, type ShardHome } from "./shard.ts";
import { needsSweep, sweep } from "./sweep.ts";
import { keyId, SHARDS, type EventCause } from "./work.ts";

/** How long a clean stop waits for runs, after their shards have been handed over. */
const STOP_GRACE_MS = 10_000;
const FEEDS_EVERY_MS = 1000;
const ASSUMED_REPLICAS = 4;

export interface DispatcherOptions {
  apiBudget?: number;
  /** In place of the plain way to run a function in this process. */
  runHere?: Runner["runHere"];
}

/** One replica's part in running a service: its shards, its lanes, and its turn as the enqueuer. */
export class Dispatcher implements ShardHome {
  readonly runner: Runner;
  readonly orders: StandingOrders;
  readonly lanes: ReadonlyMap<string, { fn: Declared; lane: Lane }>;
  readonly authors = new Map<string, HeldKey>();
  readonly #shards = new Set<Shard>();
  /** The watches that this process, or a function that it calls, may have informers for. */
  readonly #listed = new Set<string>();
  readonly #changed = new Bell();
  #feeds = new Map<string, Feed>();

  constructor(
    readonly session: ServiceSession,
    { apiBudget = DEFAULT_API_BUDGET, runHere }: DispatcherOptions,
  ) {
    this.runner = new Runner(session, this.#createHost(), runHere);
    this.orders = new StandingOrders(session.records, () => this.#followOrders());
    this.lanes = new Map(
      session.functions.map((fn) => {
        // A platform scales out only if it is sent more than one replica can take.
        const replicas = this.runner.remote(fn) ? (fn.scale?.max ?? ASSUMED_REPLICAS) : 1;
        return [fn.name, { fn, lane: new Lane(fn.concurrency * replicas, apiBudget) }];
      }),
    );
    const served = session.functions.filter((fn) => this.runner.remote(fn));
    for (const { watchId: id } of served.flatMap(cachedUses)) this.#listed.add(id);
  }

  /** Runs until `stop` aborts or the replica is evicted. */
  async run(stop: AbortSignal): Promise<void> {
    const { session, runner } = this;
    const { member, telemetry, platform, service, version } = session;
    const peers = { control: platform.control, member, telemetry };
    const finished = new AbortController();
    member.onLapse = () => runner.abortAll("the replica could not renew its lease");
    onAbort(member.evicted, () => runner.abortAll("the replica has lost its lease"));
    telemetry.metrics.countKeys = () => countKeys(this, this.#shards);
    telemetry.metrics.countPauses = () => countPauses(this);

    await together(finished.signal, [
      (signal) => supervise("feeds", telemetry, signal, (working) => this.#followFeeds(signal, working)),
      ...[...this.lanes.values()].map(
        (entry) => (signal: AbortSignal) =>
          supervise(`function/${entry.fn.name}`, telemetry, signal, (working, failing) =>
            this.#tend(entry, signal, working, failing),
          ),
      ),
      async () => {
        await Promise.all([
          share(
            {
              name: `enqueue.${service.name}`,
              slots: 1,
              version,
              hold: (lease) => runEnqueuer(session, lease, (...asked) => this.#authorOf(...asked)),
            },
            peers,
            stop,
          ),
          share(
            {
              name: `dispatch.${service.name}`,
              slots: SHARDS,
              able: () => this.#canUseIndexes(),
              version,
              hold: (lease) => this.#hold(new Shard(this, lease)),
            },
            peers,
            stop,
          ),
        ]);
        finished.abort();
      },
    ]);
    const grace = new AbortController();
    const idle = runner.idle().then(() => grace.abort());
    await pause(member.valid ? STOP_GRACE_MS : 0, grace.signal);
    runner.abortAll("the replica is stopping");
    await Promise.race([idle, pause(1000, grace.signal)]);
    await runner.host.informers.shutdown();
  }

  /** A list here must show what the last holder has written, and what it had paused must stay so. */
  async prepare(): Promise<void> {
    await this.orders.refresh();
    for (const id of this.#listed) this.runner.raiseFloor(id, await this.session.store.end(id));
  }

  onActive(): void {
    this.#changed.ring();
  }

  async #hold(shard: Shard): Promise<boolean> {
    this.#shards.add(shard);
    const inOrder = await shard.hold();
    this.#shards.delete(shard);
    return inOrder;
  }

  /** In a rolling upgrade the indexes are those of the enqueuer's version, and other code would only sit on shards. */
  #canUseIndexes(): boolean {
    return this.session.functions.every(
      ({ name, version, indexes }) => indexes.length === 0 || (this.#feeds.get(name)?.version ?? version) === version,
    );
  }

  #authorOf(cause: EventCause, functions: readonly string[]): string | undefined {
    this.runner.raiseFloor(watchOf(cause.object), cause.stateSequence);
    const held = this.authors.get(echoOf(cause));
    return held && functions.includes(held.fn.name) && held.absorb(cause) ? keyId(held.fn.name, held.key) : undefined;
  }

  async #followFeeds(signal: AbortSignal, working: () => void): Promise<void> {
    const { records, directory } = this.session;
    // A write passes by here a moment before it can be read.
    const subscriptions = [FEEDS_KEY, ORDERS_KEY].map((key) =>
      records.bus.subscribe(records.prefix + key, () => {
        for (const delay of [2, 50]) setTimeout(() => directory.refreshed.ring(), delay);
      }),
    );
    try {
      for (; !signal.aborted; await directory.refreshed.wait(signal, FEEDS_EVERY_MS)) {
        const [feeds] = await Promise.all([readFeeds(records), this.orders.refresh()]);
        // A sweep for a kind that has just arrived is in vain if its runs still take the kind to be missing.
        if (!isDeepStrictEqual(feeds, this.#feeds)) await directory.refresh();
        this.#feeds = feeds;
        working();
        this.#changed.ring();
      }
    } finally {
      for (const unsubscribe of subscriptions) unsubscribe();
    }
  }

  #followOrders(): void {
    for (const shard of this.#shards) {
      for (const held of shard.keys.values())
        if (held.paused !== this.orders.isPaused(held.fn.name, held.key)) held.review();
    }
    this.#changed.ring();
  }

  /** Opens a function's lane while all that it needs is there, and sweeps its keys when its feed is new. */
  async #tend(
    entry: { fn: Declared; lane: Lane },
    signal: AbortSignal,
    working: () => void,
    failing: (problem: string) => void,
  ): Promise<void> {
    const { fn, lane } = entry;
    const { directory, telemetry } = this.session;
    const uses = cachedUses(fn);
    let reported: KindUse | undefined;
    while (!signal.aborted) {
      const missing = uses.filter((use) => !directory.satisfies(use.watchId, use.optional));
      const stored = this.#feeds.get(fn.name);
      const feed = stored?.version === fn.version ? stored : undefined;
      const open = missing.length === 0 && (fn.indexes.length === 0 || !!feed);
      lane.openWhile(() => open && !directory.holdsBack(uses));
      const problem = `waiting for ${missing.map(({ kind }) => formatKind(kind)).join(", ")}`;
      const unserved = missing.find(({ watchId: id }) => directory.checkpoint(id)?.served === false);
      if (unserved && unserved !== reported)
        telemetry.log.warn({ function: fn.name }, notServed(unserved.kind).message);
      reported = unserved;
      if (missing.length > 0) failing(problem);
      else working();
      const maySweep = open && feed && !this.orders.isPaused(fn.name) && !directory.holdsBack(uses);
      const occasion = maySweep && {
        build: feed.build,
        eras: directory.erasOf(uses),
        rerun: this.orders.rerunOf(fn.name),
      };
      const due = occasion ? [...this.#shards].filter((shard) => needsSweep(shard, fn, occasion)) : [];
      if (occasion && due.length > 0) await sweep(this.session, { fn, lane, occasion, shards: due }, signal);
      else await this.#changed.wait(signal);
    }
  }

  #createHost(): LocalHost {
    const { api, store, directory, records, service, telemetry } = this.session;
    const source = stateSource((kind) => {
      this.#listed.add(watchId(kind));
      return Promise.resolve(store);
    }, service.namespaces);
    const informers = new InformerFactory(source, {
      onError: (error, kind) =>
        telemetry.log.debug({ kind: formatKind(kind), error: messageOf(error) }, "informer trouble"),
    });
    return {
      api,
      store,
      directory,
      informers,
      indexes: new IndexReader(records),
      inquirer: new Inquirer(api),
      log: telemetry.log,
    };
  }
}
