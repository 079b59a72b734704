import { isMapping, type Key } from "../../shared/index.ts";
import type { RunRecord } from "../dispatcher/run-record.ts";
import { contentOf, differences, type FieldChange } from "../history/differences.ts";
import { copy } from "../host/json.ts";
import type { RunResult, WriteRecord } from "../host/protocol.ts";
import { isHandOver } from "../host/managed-fields.ts";
import type { Versions } from "../host/scope.ts";
import { kindIn } from "../nats/subjects.ts";
import type { IsSame } from "./captured-writes.ts";

/** Kubernetes keeps times in whole seconds. */
const SLACK_MS = 1000;
const TIMESTAMP = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)/g;

export type Ending = Pick<RunResult, "outcome" | "requeueAfter" | "error">;

export type Difference =
  | { type: "ending"; recorded: Ending; replayed: Ending }
  | {
      /** `changed`: `fields` lead from the recorded body to today's. `added`: from the object to what it would become. */
      type: "changed" | "added" | "dropped";
      verb: WriteRecord["verb"];
      kind: string;
      key: Key;
      fields: FieldChange[];
    };

/** Compares what a replay does with one recorded run. The order of writes to different objects does not count. */
export class Comparison {
  readonly #versions: { write: WriteRecord; versions: Versions }[] = [];

  constructor(
    private readonly record: RunRecord,
    /** The annotation that `ctx.apply` adds. It follows from the rest. */
    private readonly mark: string,
    private readonly readsClock: () => boolean,
  ) {}

  readonly isSame: IsSame = (recorded, body) => this.#between(recorded.body, body).length === 0;

  readonly onWrite = (write: WriteRecord, versions: Versions): void => void this.#versions.push({ write, versions });

  with(result: RunResult): Difference[] {
    const canTell = [...this.record.writes, ...result.writes].every(({ body }) => body !== undefined);
    const [recorded = [], replayed = []] = [this.record.writes, result.writes].map((writes) =>
      writes.filter((write) => !canTell || !isHandOver(write)),
    );
    const found: Difference[] = [];
    const add = (type: "changed" | "added" | "dropped", write: WriteRecord, fields: FieldChange[]): void =>
      void found.push({ type, verb: write.verb, kind: kindIn(write.object), key: write.key, fields });

    for (const write of replayed) {
      const at = recorded.findIndex(({ object, verb }) => object === write.object && verb === write.verb);
      const [original] = at < 0 ? [] : recorded.splice(at, 1);
      const fields = original ? this.#between(original.body, write.body) : this.#effectOf(write);
      if (!original || fields.length > 0) add(original ? "changed" : "added", write, fields);
    }
    for (const write of recorded) add("dropped", write, write.verb === "delete" ? [] : this.#between(write.body, {}));

    const [then, now] = [endingOf(this.record), endingOf(result)];
    const driftMs = Math.abs((then.requeueAfter ?? NaN) - (now.requeueAfter ?? NaN));
    const isSameDelay = then.requeueAfter === now.requeueAfter || (this.readsClock() && driftMs <= this.#spanMs);
    const isSameError = this.#timeless(then.error) === this.#timeless(now.error);
    if (then.outcome !== now.outcome || !isSameDelay || !isSameError) {
      found.push({ type: "ending", recorded: then, replayed: now });
    }
    return found;
  }

  get #spanMs(): number {
    return this.record.durationMs + 1;
  }

  #effectOf({ object, verb, from, body }: WriteRecord): FieldChange[] {
    const { before, after } =
      this.#versions.find(({ write }) => write.object === object && write.verb === verb && write.from === from)
        ?.versions ?? {};
    // A body is withheld where it may hold secrets.
    return body === undefined || verb === "delete" ? [] : this.#between(contentOf(before), contentOf(after));
  }

  #between(recorded: unknown, replayed: unknown): FieldChange[] {
    if (recorded === undefined || replayed === undefined) return [];
    return differences(this.#essence(recorded), this.#essence(replayed)).filter(
      (change) => !this.#isJustTheClock(change),
    );
  }

  #essence(body: unknown): unknown {
    if (!isMapping(body)) return body;
    const { apiVersion, kind, metadata: given, ...rest } = copy(body);
    const { name, namespace, uid, resourceVersion, annotations, ...metadata } = isMapping(given) ? given : {};
    if (isMapping(annotations)) delete annotations[this.mark];
    if (annotations !== undefined && JSON.stringify(annotations) !== "{}") metadata.annotations = annotations;
    return Object.keys(metadata).length > 0 ? { metadata, ...rest } : rest;
  }

  /** The replay's clock is right only to within the length of the run. */
  #isJustTheClock({ path, from, to }: FieldChange): boolean {
    if (!this.readsClock() && !path.endsWith(".lastTransitionTime")) return false;
    if (typeof from === "string" && typeof to === "string") {
      const [then = [], now = []] = [from, to].map((text) => text.match(TIMESTAMP)?.map(Date.parse));
      const isClose = then.every((time, at) => Math.abs(time - (now[at] ?? NaN)) <= this.#spanMs + SLACK_MS);
      if (then.length > 0) return isClose && this.#timeless(from) === this.#timeless(to);
    }
    const isNow = (value: unknown): boolean =>
      [1, 1000].some(
        (unit) => Math.abs(Number(value) * unit - Date.parse(this.record.startedAt)) <= this.#spanMs + SLACK_MS,
      );
    return isNow(from) && isNow(to);
  }

  #timeless(text: string | undefined): string | undefined {
    return text?.replace(TIMESTAMP, "");
  }
}

function endingOf({ outcome, requeueAfter, error }: Ending): Ending {
  return { outcome, requeueAfter, error };
}
