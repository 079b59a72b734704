import { randomUUID } from "node:crypto";
import { ApiError, formatKind, type Key, type Kind, type KubeObject } from "../../shared/index.ts";
import type { RunRecord } from "../dispatcher/run-record.ts";
import { isAbridged } from "../events/object-event.ts";
import { timestamp } from "../host/date.ts";
import { copy, merged, type JsonObject } from "../host/json.ts";
import type { WriteRecord } from "../host/protocol.ts";
import { movesGeneration } from "../host/stand-in.ts";
import { ConnectionError } from "../kube/client.ts";
import type { Doubts } from "./doubts.ts";
import type { RecordedState } from "./recorded-state.ts";

/** These refusals are about what was sent, so another body might have passed. */
const REFUSALS_OF_CONTENT = [400, 422];
const GONE = { apiVersion: "v1", kind: "Status" } as KubeObject;

export interface Captured {
  verb: WriteRecord["verb"];
  kind: Kind;
  id: string;
  key: Key;
  body: JsonObject;
}

/** Whether a write would be the same as a recorded one. */
export type IsSame = (recorded: WriteRecord, body: unknown) => boolean;

/**
 * Answers a replay's writes, none of which is sent. One that the run made too gets the answer that it got then. Any
 * other is taken to succeed, without defaults, validation or admission.
 */
export class CapturedWrites {
  readonly #unmatched: WriteRecord[];

  constructor(
    record: RunRecord,
    private readonly state: RecordedState,
    private readonly doubts: Doubts,
    private readonly isSame: IsSame,
  ) {
    this.#unmatched = [...record.writes];
  }

  async answer(write: Captured): Promise<KubeObject> {
    const { verb, kind, id, body } = write;
    const at = this.#unmatched.findIndex((other) => other.object === id && other.verb === verb);
    const [recorded] = at < 0 ? [] : this.#unmatched.splice(at, 1);
    const isSame = !!recorded && this.isSame(recorded, body);
    const { refusal, effect, uid, to } = recorded ?? {};
    if (refusal && (isSame || !REFUSALS_OF_CONTENT.includes(refusal.code))) {
      throw new ApiError(refusal.code, refusal.reason, refusal.message);
    }
    if (effect === "unknown") {
      this.doubts.add("interrupted", "a write of the run got no answer");
      throw new ConnectionError("no answer from the API server");
    }

    const current = this.state.current(id);
    if (verb === "delete" && (recorded ? effect === "deleted" : !current?.metadata.finalizers?.length)) {
      this.state.wrote(id, undefined, isSame);
      return { ...GONE };
    }
    const stored = uid && to ? await this.state.version(kind, id, uid, to) : undefined;
    const real = isAbridged(stored) ? undefined : stored;
    if (isSame && !real && effect !== "terminating") {
      this.doubts.add("unrecorded", `the answer to a write of ${formatKind(kind)} is not in history`);
    }
    const object = isSame && real ? real : imagine(write, current, real, recorded);
    this.state.wrote(id, object, isSame);
    return copy(object);
  }
}

/** It takes the identity that the recorded write gave, so that one difference does not bring on others. */
function imagine(
  { verb, kind, key, body }: Captured,
  current: KubeObject | undefined,
  real: KubeObject | undefined,
  recorded: WriteRecord | undefined,
): KubeObject {
  const now = timestamp();
  const { uid = randomUUID(), creationTimestamp = now, generation } = real?.metadata ?? {};
  const blank = { apiVersion: kind.apiVersion, kind: kind.kind, metadata: { ...key, uid, creationTimestamp } };
  const change = verb === "delete" ? { metadata: { deletionTimestamp: now } } : body;
  const object = merged(copy(current ?? blank), change) as KubeObject;
  const { metadata } = object;
  if (!current) metadata.generation = generation ?? 1;
  else if (metadata.generation && movesGeneration(current, object)) metadata.generation++;
  metadata.uid = recorded?.uid ?? metadata.uid;
  metadata.resourceVersion = recorded?.to ?? `replayed-${randomUUID()}`;
  return object;
}
