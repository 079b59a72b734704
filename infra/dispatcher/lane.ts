import { Line } from "./line.ts";

/** In order of precedence: a change, a timer or a dead replica's work, a failed key, and a tick or a rerun of every key. */
const PRIORITIES = ["change", "catch-up", "retry", "sweep"] as const;
export type Priority = (typeof PRIORITIES)[number];

const GROUP_WITHIN_MS = 20;

export interface Runnable {
  readonly namespace?: string;
  /** Resolves, and never rejects, to the number of API calls made. */
  run(): Promise<number>;
}

/**
 * One function's ready keys and its slots. Each function has a lane of its own, so none can hold up another.
 * Within a priority, namespaces take turns. All but changes draw on a budget of API calls, and failed keys get at
 * most half of the slots.
 */
export class Lane {
  readonly #lines = new Map(PRIORITIES.map((priority) => [priority, new Line<Runnable>()]));
  readonly #changes = this.#lines.get("change")!;
  #isOpen = (): boolean => false;
  #running = 0;
  #retrying = 0;
  /** When the calls made so far will have been paid for. */
  #paidAt = 0;
  /** The latest change that has joined a backlog, alone in its namespace. Runs are not grouped while it waits. */
  #newcomer: Runnable | undefined;
  #grouping: NodeJS.Timeout | undefined;
  #payday: NodeJS.Timeout | undefined;

  constructor(
    private readonly slots: number,
    private readonly callsPerSecond: number,
  ) {}

  get running(): number {
    return this.#running;
  }

  waiting(priority?: Priority): number {
    return [...this.#lines].reduce((sum, [name, line]) => sum + (!priority || name === priority ? line.size : 0), 0);
  }

  /** A closed lane takes keys, and starts none. `isOpen` is asked before each run; call this again when it may be true. */
  openWhile(isOpen: () => boolean): void {
    this.#isOpen = isOpen;
    this.#fill();
  }

  /** A key that is waiting already keeps its place, unless this moves it up. */
  add(key: Runnable, priority: Priority): void {
    let placed = false;
    for (const [name, line] of this.#lines) {
      if (placed) line.delete(key);
      else if (name === priority || line.has(key)) {
        line.add(key);
        placed = true;
      }
    }
    if (this.#changes.hasOnly(key) && this.waiting() > 1) this.#newcomer = key;
    if (!this.#grouping || this.#newcomer === key) this.#fill();
  }

  remove(key: Runnable): void {
    if (key === this.#newcomer) this.#newcomer = undefined;
    for (const line of this.#lines.values()) line.delete(key);
  }

  #fill(): void {
    this.#grouping = void clearTimeout(this.#grouping);
    for (const [priority, line] of this.#lines) {
      while (line.size > 0 && this.#running < this.slots && this.#isOpen() && this.#mayStart(priority)) {
        void this.#start(line.shift(), priority);
      }
    }
  }

  #mayStart(priority: Priority): boolean {
    if (priority === "change") return true;
    if (priority === "retry" && this.#retrying >= this.slots / 2) return false;
    // Up to a second's worth may be spent ahead.
    const debtMs = this.#paidAt - performance.now() - 1000;
    if (debtMs <= 0) return true;
    if (this.#payday) return false;
    this.#payday = setTimeout(() => {
      this.#payday = undefined;
      this.#fill();
    }, Math.ceil(debtMs));
    return false;
  }

  async #start(key: Runnable, priority: Priority): Promise<void> {
    const retries = priority === "retry" ? 1 : 0;
    if (key === this.#newcomer) this.#newcomer = undefined;
    this.#running++;
    this.#retrying += retries;
    const calls = await key.run();
    this.#running--;
    this.#retrying -= retries;
    if (priority !== "change") {
      this.#paidAt = Math.max(this.#paidAt, performance.now()) + (1000 * calls) / this.callsPerSecond;
    }
    // Under a long backlog, runs start in groups, whose reads then share system calls.
    const isGroupReady = this.slots - this.#running >= this.slots / 4 || this.waiting() < this.slots;
    if (isGroupReady || this.#newcomer) this.#fill();
    else this.#grouping ??= setTimeout(() => this.#fill(), GROUP_WITHIN_MS);
  }
}
