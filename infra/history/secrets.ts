import type { Kind, KubeObject } from "../../shared/index.ts";
import type { RunEvent, RunRecord } from "../dispatcher/run-record.ts";
import type { ObjectEvent } from "../events/object-event.ts";
import { identityOf, OBJECT_KEYS, RUN_FINISHED } from "../events/records.ts";
import { watchOf } from "../nats/subjects.ts";
import { REDACTED, redact, secretValues } from "../secrets/redact.ts";
import { checkpointKey, type Checkpoint } from "../state/checkpoint.ts";
import { latestOf, type HistoryLog } from "./log.ts";
import type { LogRecord } from "./record.ts";

const known = new WeakMap<HistoryLog, Promise<Secrets>>();

/** Hides the fields that are secret now, which records from before that was declared still hold. */
export class Secrets {
  /** A field that is secret in one watch of a kind is so in all. */
  readonly #paths = new Map<string, string[]>();

  constructor(watches: [watch: string, paths: readonly string[]][]) {
    for (const [watch, paths] of watches) this.#paths.set(identityOf(watch), [...this.#of(watch), ...paths]);
  }

  /** `id` is that of the object, or of its watch. */
  object(id: string, object: KubeObject): KubeObject {
    const secret: readonly string[] = this.#of(id);
    return secret.length > 0 ? redact(structuredClone(object), { projection: "whole", secret } as Kind) : object;
  }

  run<Run extends RunRecord>(run: Run): Run {
    const exposes = ({ object, body }: RunRecord["writes"][number]): boolean => {
      const paths = this.#of(object);
      if (paths.length === 0 || !body) return false;
      // A JSON patch does not have the object's shape.
      return Array.isArray(body) || secretValues(body, paths).some((value) => value !== REDACTED);
    };
    if (!run.writes.some(exposes)) return run;
    return { ...run, writes: run.writes.map((write) => ({ ...write, body: undefined })) };
  }

  /** A record as JSON. It is parsed only if it may hold a secret field. */
  body(record: LogRecord): string {
    const id = record.key.slice(OBJECT_KEYS.length);
    if (record.key.startsWith(OBJECT_KEYS) && this.#of(id).length > 0) {
      const event = record.event<ObjectEvent>();
      const [object, previous] = [event.data.object, event.data.previous].map((one) => one && this.object(id, one));
      return JSON.stringify({ ...event, data: { object, previous } });
    }
    if (record.type !== RUN_FINISHED || ![...this.#paths.values()].some(({ length }) => length > 0)) return record.body;
    const event = record.event<RunEvent>();
    const data = this.run(event.data);
    return data === event.data ? record.body : JSON.stringify({ ...event, data });
  }

  #of(id: string): string[] {
    return this.#paths.get(identityOf(watchOf(id))) ?? [];
  }
}

/** The cache knows what is secret now, and the catalogue what was when a kind was last listed. */
export function secretsOf(log: HistoryLog): Promise<Secrets> {
  async function read(): Promise<Secrets> {
    const watches = Object.entries((await log.catalogue()).watches).map(
      async ([watch, { secret = [] }]): Promise<[string, readonly string[]]> => [
        watch,
        (await latestOf<Checkpoint>(log.streams.state, checkpointKey(watch)))?.secret ?? secret,
      ],
    );
    return new Secrets(await Promise.all(watches));
  }
  const secrets = known.get(log) ?? read();
  known.set(log, secrets);
  return secrets;
}
