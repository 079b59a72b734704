import type { Ending } from "../kinds.ts";
import type { Changes } from "./docket.ts";

export interface Progress {
  ending?: Ending;
  /** For a Completed ending: the last counts, to be written with it. */
  report?: Changes;
  /** When to look again if nothing happens. */
  reviewAt?: number;
}

/** What is left of an attempt. `unwatched`: no event will tell when it has gone. */
export type Remains = "nothing" | "pods" | "objects" | "unwatched";

/** What differs between AppWrappers, their copies in other clusters, QueueJobs and Jobs. All of it can be repeated. */
export interface Driver {
  /**
   * Starts the work or looks after it. It ends as Completed only if the API server confirms that no pod runs.
   * Throws BadWorkloadError if it can never start.
   */
  run(justGranted: boolean): Promise<Progress>;
  /** Takes the work down, and says what the API server itself still has of it. */
  stop(): Promise<Remains>;
  /** Undoes what has appeared while there was no grant, such as a late create. */
  tidy(): Promise<void>;
}

export function failure(message: string): Ending {
  return { outcome: "Failed", reason: "ItemCreationFailure.", message };
}

export function completion(message = ""): Ending {
  return { outcome: "Completed", reason: "PodsCompleted", message };
}
