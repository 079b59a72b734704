import { messageOf } from "../../shared/index.ts";
import { choosePort, LOOPBACK } from "../local/ports.ts";
import { aborted, createController, onAbort, pause } from "../loops/waiting.ts";
import type { Feed } from "./feed.ts";
import type { Installed, Workplace } from "./orders.ts";
import type { Printer } from "./printer.ts";
import { Replica } from "./replica.ts";
import { Saves } from "./saves.ts";
import { Sources, type Snapshot } from "./sources.ts";
import { listed } from "./wording.ts";

/** A function whose CRD is missing never gets ready, and one whose plan fails never admits. */
const PATIENCE_MS = 5000;
/** The first runs of new code should not have to share a processor with what can wait. */
const FIRST_RUNS_MS = 300;
const RESTART_AFTER_MS = 500;
/** Less code than this is imported so quickly that a spare need not run an outdated version's top level. */
const PREPARE_ABOVE_BYTES = 1024 * 1024;

interface Running {
  replica: Replica;
  snapshot: Snapshot;
  installed: Installed;
}

export interface ReloaderOptions {
  workplace: Workplace;
  /** Where ports are remembered. */
  directory: string;
  printer: Printer;
  feed: Feed;
  /** Called once: when the first code is ready, or has failed. */
  onStarted(this: void, running: { snapshot: Snapshot; crds: string[] } | undefined): void;
}

/**
 * Keeps the last working version of a project running. A new version is loaded beside the old one, which hands over its
 * keys only once that has succeeded, and answers admission requests until the API server calls the new one.
 */
export class Reloader {
  readonly #sources: Sources;
  readonly #saves = new Saves();
  readonly #replicas = new Set<Replica>();
  #running: Running | undefined;
  #spare: Replica | undefined;
  #installed: Installed | undefined;
  #handedOver = Promise.resolve();
  /** What changed last, and so will probably change next. */
  #edited: string[] = [];
  #generation = 0;
  #hasStarted = false;
  /** The saves behind the last load, if that failed. */
  #refused: string | undefined;
  #mistake: string | undefined;

  constructor(private readonly options: ReloaderOptions) {
    this.#sources = new Sources(options.workplace.config);
  }

  async run(stop: AbortSignal): Promise<void> {
    this.#spare = this.#spawn();
    try {
      for (; !stop.aborted; await this.#saves.next(stop)) {
        await this.#look(stop).catch((error: unknown) => stop.aborted || this.#complain(messageOf(error)));
        this.#saves.follow(this.#sources.folders);
      }
    } finally {
      this.#saves.follow([]);
      this.#spare?.kill();
      await Promise.all([...this.#replicas].map((replica) => replica.stop()));
    }
  }

  async #look(stop: AbortSignal): Promise<void> {
    const { printer } = this.options;
    if (this.#running && !this.#running.replica.isAlive) {
      const { snapshot } = this.#running;
      this.#running = undefined;
      printer.news("The functions' process has ended; starting it again.", true);
      await pause(RESTART_AFTER_MS, stop);
      await this.#switchTo(snapshot, stop);
    }
    const snapshot = await this.#sources.read();
    if (snapshot.content === this.#running?.snapshot.content) {
      if (this.#mistake) printer.news("The project is again as it is running.");
      this.#mistake = this.#refused = undefined;
    } else if (snapshot.saves !== this.#refused) {
      [this.#refused, this.#mistake] = [snapshot.saves, undefined];
      await this.#switchTo(snapshot, stop);
      this.#refused = undefined;
    }
  }

  async #switchTo(snapshot: Snapshot, stop: AbortSignal): Promise<void> {
    const { directory, feed, printer } = this.options;
    const replica = this.#spare?.isAlive ? this.#spare : this.#spawn();
    this.#spare = undefined;
    const installed = await this.#load(replica, snapshot, stop).catch((error: unknown) => {
      replica.kill();
      this.#keepSpare(stop);
      throw error;
    });
    if (!installed) return (replica.kill(), this.#saves.nudge());

    await this.#handedOver;
    const url = `https://${LOOPBACK}:${await choosePort(directory, `webhook-${this.#generation++ % 2}`)}`;
    const old = this.#running;
    const changed = changedBetween(old?.snapshot, snapshot);
    if (this.#hasStarted) printer.news(`Reloaded ${listed(changed) || snapshot.project.name}.`);
    if (old && changed.length > 0) this.#edited = changed;
    feed.running(snapshot);
    this.#running = { replica, snapshot, installed };
    void replica.ended.then(() => this.#saves.nudge());
    this.#handedOver = handOver(old, this.#running, url, stop);
    void this.#handedOver.then(async () => {
      if (!this.#hasStarted) await Promise.race([replica.ready, pause(PATIENCE_MS, stop)]);
      if (!stop.aborted) this.#noteStart({ snapshot, crds: installed.crds });
      await pause(FIRST_RUNS_MS, stop);
      this.#keepSpare(stop);
    });
  }

  /** Undefined if it was given up for a later save, since code may hang as it is imported. */
  async #load(replica: Replica, snapshot: Snapshot, stop: AbortSignal): Promise<Installed | undefined> {
    const known = { installed: this.#installed, rolesInUse: [...this.#replicas].flatMap(({ roles }) => roles) };
    // A load that fails may have installed a part.
    this.#installed = undefined;
    const over = createController();
    const unlink = onAbort(stop, () => over.abort());
    const superseded = this.#untilSuperseded(snapshot, over.signal);
    try {
      const ending = Promise.race([superseded, aborted(over.signal)]).then(() => undefined);
      return (this.#installed = await Promise.race([replica.load(snapshot, known), ending]));
    } finally {
      over.abort();
      unlink();
      await superseded;
    }
  }

  async #untilSuperseded({ content }: Snapshot, signal: AbortSignal): Promise<void> {
    for (await pause(PATIENCE_MS, signal); !signal.aborted; await this.#saves.next(signal)) {
      const latest = await this.#sources.read().catch(() => undefined);
      // After a crash the last working code is loaded again, and must not give way to what has failed since.
      if (latest && latest.content !== content && latest.saves !== this.#refused) return;
    }
  }

  #keepSpare(stop: AbortSignal): void {
    if (stop.aborted || this.#spare?.isAlive) return;
    const { bundles = [] } = this.#running?.snapshot ?? {};
    const isLarge = bundles.reduce((bytes, { code }) => bytes + code.length, 0) > PREPARE_ABOVE_BYTES;
    (this.#spare = this.#spawn()).prepare(isLarge ? bundles.filter(({ fn }) => !this.#edited.includes(fn.name)) : []);
  }

  #spawn(): Replica {
    const replica = new Replica(this.options.workplace, (line) => this.options.feed.line(line));
    this.#replicas.add(replica);
    void replica.ended.then(() => this.#replicas.delete(replica));
    return replica;
  }

  #complain(mistake: string): void {
    if (mistake === this.#mistake) return;
    this.#mistake = mistake;
    if (!this.#running) this.#noteStart(undefined);
    const state = this.#running
      ? "The last working code keeps running."
      : "No function is running. Waiting for a change.";
    this.options.printer.news(`${mistake}\n${state}`, true);
  }

  #noteStart(running: Parameters<ReloaderOptions["onStarted"]>[0]): void {
    if (!this.#hasStarted) this.options.onStarted(running);
    this.#hasStarted = true;
  }
}

/** The half that has changed goes first, and has the processor to itself. */
async function handOver(old: Running | undefined, next: Running, webhookUrl: string, stop: AbortSignal): Promise<void> {
  const halves = {
    work: () => (old?.replica.yield(), next.replica.dispatch()),
    admission: () => next.replica.admit(webhookUrl),
  };
  const all = ["work", "admission"] as const;
  const urgent = all.filter((half) => old?.installed.versions[half] !== next.installed.versions[half]);
  const rest = all.filter((half) => !urgent.includes(half));
  const move = (some: typeof rest): Promise<unknown> =>
    Promise.race([Promise.all(some.map((half) => halves[half]())), pause(PATIENCE_MS, stop)]);
  await move(urgent);
  if (urgent.length > 0 && rest.length > 0) await pause(FIRST_RUNS_MS, stop);
  await move(rest);
  void old?.replica.stop();
}

/** The entries of serverless.yml that have other code or settings. */
function changedBetween(before: Snapshot | undefined, after: Snapshot): string[] {
  const known = new Set(before?.bundles.map(({ fn, id }) => JSON.stringify([fn, id])));
  return after.bundles.filter(({ fn, id }) => !known.has(JSON.stringify([fn, id]))).map(({ fn }) => fn.name);
}
