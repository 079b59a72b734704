import type { KubeObject } from "../../shared/index.ts";
import type { Run } from "../history/index.ts";
import type { WriteRecord } from "../host/protocol.ts";
import type { Resource } from "../kube/resources.ts";
import type { Bundle } from "../project/bundle.ts";
import type { Difference } from "./compare.ts";
import type { Doubt } from "./doubts.ts";

export interface WatchFacts {
  resource?: Resource;
  served?: boolean;
  secret: readonly string[];
  /** Since when the kind is known to have been recorded, in milliseconds since 1970. */
  recordedSince: number;
}

export interface Step {
  object: KubeObject;
  deleted: boolean;
  time: number;
  /** In STATE. Both are 0 for what was there before the first run that is replayed. */
  sequence: number;
}

/** What the sealed process may ask about the past. Objects and watches go by their ids. */
export interface Past {
  /** Undefined if the kind is not watched. */
  facts(watchId: string): Promise<WatchFacts | undefined>;
  version(
    objectId: string,
    version: { uid: string; resourceVersion: string; nearMs: number },
  ): Promise<KubeObject | undefined>;
  /** `"unknown"` if history cannot tell. */
  at(objectId: string, time: number): Promise<KubeObject | undefined | "unknown">;
  /** A kind's objects before the first run, and each change from then on. */
  steps(watchId: string): Promise<Step[]>;
}

export interface Order {
  record: Run;
  /** What the key's run before this one wrote. */
  earlierWrites: Pick<WriteRecord, "object" | "key">[];
}

export interface Replayed {
  differences: Difference[];
  doubts: Doubt[];
}

export interface Loaded {
  version: string;
  timeoutMs: number;
}

/** What the sealed process does. */
export interface Stage {
  load(config: string, bundles: Bundle[], name: string): Promise<Loaded>;
  replay(order: Order): Promise<Replayed>;
}
