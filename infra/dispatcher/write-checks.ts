import type { Declared } from "../host/declarations.ts";
import { confirmShown } from "./confirm.ts";
import type { OwnWrites } from "./own-writes.ts";
import type { Runner } from "./runner.ts";

const FIRST_CHECK_MS = 500;
/** After this many checks of unconfirmed writes they are stored, and their work is no longer held. */
const PATIENT_CHECKS = 3;
const LONGEST_CHECK_MS = 30_000;

/** Looks after the writes of one key whose events have not come, as they usually do within milliseconds. */
export class WriteChecks {
  #timer: NodeJS.Timeout | undefined;
  #checks = 0;

  constructor(
    private readonly key: { fn: Declared; review(): void },
    private readonly writes: OwnWrites,
    private readonly runner: Runner,
  ) {}

  /** Plans the next check. True if the writes show, or have been waited for long enough. */
  settle(): boolean {
    const unconfirmed = this.writes.unconfirmed.length > 0;
    if (!unconfirmed) this.#checks = 0;
    const delay = Math.min(FIRST_CHECK_MS * 2 ** this.#checks, LONGEST_CHECK_MS);
    if (this.writes.marks.length === 0) this.stop();
    else this.#timer ??= setTimeout(() => void this.#check(), delay);
    return !unconfirmed || this.#checks >= PATIENT_CHECKS;
  }

  stop(): void {
    this.#timer = void clearTimeout(this.#timer);
  }

  async #check(): Promise<void> {
    const { key, writes, runner } = this;
    writes.forgetOld();
    for (const mark of writes.unconfirmed) {
      const shown = await confirmShown(key.fn, mark, runner.host, this.#checks >= PATIENT_CHECKS).catch(() => {});
      if (!shown) continue;
      mark.shownAt = Date.now();
      runner.raiseFloor(shown.watchId, shown.sequence);
    }
    this.#checks++;
    this.#timer = undefined;
    key.review();
  }
}
