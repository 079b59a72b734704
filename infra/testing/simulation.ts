import { formatKey, type Key, type Kind, type KubeObject, type Operation } from "../../shared/index.ts";
import type { Resource } from "../kube/resources.ts";
import { admit, type Admission, type Requester } from "./admission.ts";
import { Engine } from "./engine.ts";
import { kindOfFixture, Objects, toKey, type Fixture } from "./objects.ts";
import type { Activity, KeyName, RestOptions, Run, Write } from "./reports.ts";
import { prepare, type Functions, type SimulationOptions } from "./setup.ts";
import { within } from "./surroundings.ts";

/**
 * Puts a function on an API server in memory. The keys of the given objects are woken, and nothing has run yet.
 *
 * @example
 * const simulation = await simulate(widget, { objects: [fixture(Widget, { metadata: { name: "a" }, spec })] });
 * const { writes } = await simulation.settle();
 */
export async function simulate(functions: Functions, options: SimulationOptions = {}): Promise<Simulation> {
  return new Simulation(new Engine(await prepare(functions, options)));
}

/** Functions run only when asked to, one key at a time, and the clock stands still while they do. */
export class Simulation extends Objects {
  readonly #engine: Engine;

  constructor(engine: Engine) {
    super(engine.api);
    this.#engine = engine;
  }

  /** The time that `Date` tells inside the functions. */
  get now(): Date {
    return new Date(this.#engine.now);
  }

  /** The keys that changes have woken, and that have not run since. */
  get woken(): KeyName[] {
    const { queue } = this.#engine;
    queue.follow();
    return [...queue.woken].map(({ fn, key }) => ({ function: fn.name, key: formatKey(key) }));
  }

  /** Runs woken keys, and those that they wake, until none is left. */
  settle(options: RestOptions = {}): Promise<Activity> {
    return this.#engine.rest(0, options);
  }

  /** Settles, and moves the clock on. Each timer and retry on the way runs at its own time. */
  async advance(milliseconds: number, options: RestOptions = {}): Promise<Activity> {
    if (!Number.isFinite(milliseconds) || milliseconds < 0) {
      throw new Error(`the clock moves on by a number of milliseconds, not by ${milliseconds}`);
    }
    return this.#engine.rest(milliseconds, options);
  }

  /** Runs one key once, woken or not. A failure is its outcome. Name the function if there are several reconcilers. */
  async run(key: Key | string, functionName?: string): Promise<Run> {
    const { functions, queue, store } = this.#engine;
    const [fn, another] = functions.filter(({ name }) => name === (functionName ?? name));
    if (!fn || another) {
      const names = functions.map(({ name }) => name).join(", ") || "there is none";
      throw new Error(`name the reconciler to run after the key: ${names}`);
    }
    const kind = fn.definition.for && store.kinds.find(fn.definition.for);
    const namespaced = kind?.namespaced ?? (typeof key === "string" ? key.includes("/") : !!key.namespace);
    return this.#engine.take(queue.slotOf(fn, toKey(key, { namespaced })));
  }

  /**
   * Calls back just before a function's next write. Change the object there to cause a conflict, or throw an ApiError
   * to refuse the write.
   */
  beforeNextWrite(callback: (write: Write) => unknown): void {
    this.#engine.interruptions.push(callback);
  }

  /**
   * The verdict of the mutators and validators on a request, which is not carried out. For an update, give the whole
   * new object; the old one, like one to delete, is the one of that name in the simulation.
   */
  async admit<T extends Fixture>(operation: Operation, object: T, requester: Requester = {}): Promise<Admission<T>> {
    const { store, inquirer, setup } = this.#engine;
    store.kinds.add(kindOfFixture(object));
    const admission: Admission<KubeObject> = await within({ now: () => this.#engine.now, logs: [] }, () =>
      admit({ store, inquirer, service: setup.service }, operation, object, requester),
    );
    return admission as unknown as Admission<T>;
  }

  protected override resourceOf(kind: Kind): Promise<Resource> {
    this.#engine.store.kinds.add(kind);
    return super.resourceOf(kind);
  }
}
