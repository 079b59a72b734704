import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Appender, historyHead, type NewRecord } from "../../infra/audit/appender.ts";
import { Cataloguer } from "../../infra/audit/catalogue.ts";
import { cloudEvent } from "../../infra/events/cloud-event.ts";
import { CREATED, encodeObjectEvent, UPDATED, versionOf } from "../../infra/events/object-event.ts";
import { LISTED, RUN_FINISHED, runKey } from "../../infra/events/records.ts";
import type { Bus } from "../../infra/nats/bus.ts";
import { openBaseline, openHistory, openPlatform } from "../../infra/nats/layout.ts";
import { watchId, withKey } from "../../infra/nats/subjects.ts";
import { checkpointKey } from "../../infra/state/checkpoint.ts";
import { ConfigMap, type Kind } from "../../shared/index.ts";
import { Widget } from "../support/kube.ts";

export const VERSIONS = 10;
const PAIRS_PER_BATCH = 250;
const FIELDS = { Widget: ["spec", "kubectl"], ConfigMap: ["data", "watchbill/bench/widget"] } as const;

function objectOf({ apiVersion, kind }: Kind, index: number, version: number) {
  const [field, manager] = FIELDS[kind as keyof typeof FIELDS];
  const managedFields = [{ manager, operation: "Update", fieldsV1: { [`f:${field}`]: { "f:message": {} } } }];
  const metadata = { namespace: "default", name: `w${index}`, uid: `${kind}-${index}`, resourceVersion: `${version}` };
  return { apiVersion, kind, metadata: { ...metadata, managedFields }, [field]: { message: `version ${version}` } };
}

/**
 * Fills HISTORY through the audit role's own writer, since an API server would need an hour for as many changes. Half
 * of the objects are Widgets, and half their ConfigMaps. All change in rounds, so each one's versions lie as far apart
 * as they can. The last round also has the runs. Gives a time in the middle.
 */
export async function fillLog(bus: Bus, objects: number) {
  const { state, events } = await openPlatform(bus, "create");
  const [history, baseline] = await Promise.all([openHistory(bus, "create"), openBaseline(bus, "create")]);
  const appender = new Appender(history, await historyHead(history), events.epoch);
  const cataloguer = await Cataloguer.open({ history, baseline, state }, new AbortController().signal);
  let position = 0;
  const record = (key: string, body: string): NewRecord => ({ key, body, position: ++position });
  async function store(records: NewRecord[]) {
    await cataloguer.note(records.map(({ key, body }) => ({ key, json: () => JSON.parse(body as string) })));
    await appender.append(records);
  }

  for (const kind of [Widget, ConfigMap]) {
    const resource = {
      apiVersion: kind.apiVersion,
      kind: kind.kind,
      plural: `${kind.kind.toLowerCase()}s`,
      namespaced: true,
    };
    await state.put(checkpointKey(watchId(kind)), { resource });
    const listed = cloudEvent(LISTED, "/bench", randomUUID(), { ...resource, origin: "list" });
    await store([record(`list.${watchId(kind)}`, JSON.stringify(listed))]);
  }

  function pair(index: number, version: number) {
    const [widget, child] = [Widget, ConfigMap].map((kind) => {
      const object = objectOf(kind, index, version);
      const previous = version > 1 ? versionOf(objectOf(kind, index, version - 1)) : undefined;
      const id = `${object.metadata.uid}.${version}`;
      const change = { id, type: previous ? UPDATED : CREATED, origin: "watch", object, previous } as const;
      const body = encodeObjectEvent({ ...change, current: versionOf(object) }, bus.maxPayload);
      return { id, object: withKey(watchId(kind), object.metadata), uid: object.metadata.uid, body };
    });
    const records = [widget!, child!].map(({ object, body }) => record(`object.${object}`, body));
    if (version < VERSIONS) return records;
    const key = { namespace: "default", name: `w${index}` };
    const write = { verb: "apply", object: child!.object, key, uid: child!.uid, effect: "changed" };
    const run = cloudEvent(RUN_FINISHED, "/bench", randomUUID(), {
      ...{ service: "bench", function: "widget", version: "1", key, outcome: "done" },
      ...{ startedAt: new Date().toISOString(), durationMs: 5 },
      causes: [{ type: "event", id: widget!.id, object: widget!.object, stateSequence: position }],
      reads: [{ object: widget!.object, uid: widget!.uid, resourceVersion: `${version}` }],
      writes: [{ ...write, from: `${version - 1}`, to: `${version}` }],
    });
    return [...records, record(runKey("bench.widget", key), JSON.stringify(run))];
  }

  let middle = "";
  for (let version = 1; version <= VERSIONS; version++) {
    for (let from = 0; from < objects / 2; from += PAIRS_PER_BATCH) {
      const length = Math.min(PAIRS_PER_BATCH, objects / 2 - from);
      await store(Array.from({ length }, (_, index) => pair(from + index, version)).flat());
    }
    if (version === VERSIONS / 2) middle = await sleep(2, new Date().toISOString());
  }
  return middle;
}
