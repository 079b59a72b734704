import type { Kind } from "../kinds/kind.ts";
import type { KubeObject } from "../kinds/object.ts";

/**
 * One step of a feed. A feed opens with `listing`, an `upsert` for each object, and `listed`; changes follow.
 * After a gap it lists again in the same way, and whatever that list lacks is gone.
 */
export type FeedStep =
  | { type: "listing" }
  | { type: "listed" }
  | { type: "upsert" | "delete"; object: KubeObject }
  /** Everything up to this position in the source has been passed on. */
  | { type: "position"; position: number }
  /** The source is in trouble and keeps trying. What was passed on so far stands. */
  | { type: "error"; error: Error };

/** Where informers get their objects. */
export interface ObjectSource {
  /** Feeds one kind, in one namespace or all, until the signal aborts. Steps come in batches, and it never throws. */
  feed(kind: Kind, namespace: string | undefined, signal: AbortSignal): AsyncIterable<readonly FeedStep[]>;
}
