import type { Resource } from "../kube/resources.ts";

/** What the bridge knows about one watch. It lives in STATE, so it is wiped or rewound together with the objects. */
export interface Checkpoint {
  /** Changes when events may have been lost, so that whoever follows them starts over from STATE. */
  lineage: string;
  /** When the kind's cache was begun from nothing. */
  since?: string;
  /** Set once the first list is wholly in STATE. Before that, a missing object means nothing. */
  resource?: Resource;
  /** False while the API server does not serve the kind. */
  served?: boolean;
  /** Why the watch is not running. */
  problem?: string;
  /** The start times of the API servers that the kind has been listed from. */
  servers?: string[];
  /** Changes with each list before which etcd may have been restored. */
  era?: string;
  /** The paths that are kept out of the stored objects. */
  secret: readonly string[];
  /** Where to resume. Without it, the next step is a list. */
  resume?: { resourceVersion: string; listId: string };
  /** Every change up to this STATE sequence has reached EVENTS, and lies at or before the resume point. */
  stateSequence: number;
  /** Later sequences of which the same is true. */
  passed?: number[];
  /** How far EVENTS had got, to notice if it is rewound. */
  eventsSequence: number;
}

export function checkpointKey(watchId: string): string {
  return `${watchId}.checkpoint`;
}

/** Matches the objects of a watch, and not its checkpoint. */
export function objectsOf(watchId: string): string {
  return `${watchId}.*.*`;
}

/** Set on the STATE message of a deleted object, so that these can be found without reading bodies. */
export const TOMBSTONE_HEADER = "Watchbill-Tombstone";
