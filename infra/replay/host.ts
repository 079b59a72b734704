import { formatKind, metadataOf, type Inquiries, type Kind } from "../../shared/index.ts";
import type { RunRecord } from "../dispatcher/run-record.ts";
import { useOf, type Declared } from "../host/declarations.ts";
import type { Host } from "../host/scope.ts";
import { Snapshots } from "../host/snapshots.ts";
import { Inquirer } from "../kube/inquiries.ts";
import { notServed, type Resource } from "../kube/resources.ts";
import { token, watchId, watchOf } from "../nats/subjects.ts";
import type { Checkpoint } from "../state/checkpoint.ts";
import type { Logger } from "../telemetry/telemetry.ts";
import { CapturedWrites, type IsSame } from "./captured-writes.ts";
import type { Doubts } from "./doubts.ts";
import type { Past, WatchFacts } from "./protocol.ts";
import { RecordedApi } from "./recorded-api.ts";
import type { RecordedState } from "./recorded-state.ts";

type Named = Pick<Kind, "apiVersion" | "kind">;

export interface Setting {
  fn: Declared;
  record: RunRecord;
  past: Past;
  /** Of the function's kinds, by watch id. */
  facts: ReadonlyMap<string, WatchFacts | undefined>;
  state: RecordedState;
  doubts: Doubts;
  isSame: IsSame;
  log: Logger;
}

/** A host for one run, in which everything comes from the record and nothing leaves. Shut its informers down after it. */
export function replayHost(setting: Setting): Host {
  const { fn, record, facts, state, doubts, isSame, log } = setting;
  const api = new RecordedApi(state, new CapturedWrites(record, state, doubts, isSame), doubts);

  function checkpoint(id: string): Checkpoint {
    const use = [...fn.uses.values()].find((candidate) => candidate.watchId === id);
    const { secret = [], recordedSince = Infinity } = facts.get(id) ?? {};
    const wasThere = touchedBy(record, id).length > 0 || recordedSince <= Date.parse(record.startedAt);
    const rest = { lineage: "", secret, stateSequence: 0, eventsSequence: 0 };
    if (!use || (use.optional && !wasThere)) return { ...rest, served: false };
    return { ...rest, served: true, resource: resourceOf(use.kind, facts.get(id), api, setting) };
  }

  return {
    api,
    log,
    directory: { checkpoint, available: (id) => !!checkpoint(id).served },
    store: {
      get: async (kind, id) => (state.readsLive(id) ? "unsure" : state.read(kind, id, false)),
      end: async () => 0,
    },
    indexes: { find: (_, index, value) => state.find(useOf(fn, index.kind).kind, index, value) },
    informers: new Snapshots((kind) => state.list(kind, false), fn),
    inquirer: new RecordedInquirer(api, setting),
  };
}

/** The ids of the objects and lists of a watch that a run read or wrote. */
function touchedBy({ reads, writes }: RunRecord, id: string): string[] {
  return [...reads, ...writes]
    .map((entry) => ("object" in entry ? entry.object : "list" in entry ? entry.list : entry.index))
    .filter((touched) => watchOf(touched) === id);
}

/** Of a kind that is not watched, only the ids in the record tell the scope. */
function resourceOf(named: Kind, facts: WatchFacts | undefined, api: RecordedApi, setting: Setting): Resource {
  const { fn, record, doubts } = setting;
  const known = facts?.resource;
  const { apiVersion, kind } = named;
  const id = watchId(named);
  const object = touchedBy(record, id).find((touched) => touched.split(".").length === 7);
  if (!known && !object) doubts.refuse("live-read", `${formatKind(named)} is not recorded`);
  const namespaced = known?.namespaced ?? !object?.startsWith(`${id}.${token()}.`);
  const whole = named.projection === "whole" || fn.uses.has(formatKind(named));
  const plural = api.serve({ ...named, secret: [...named.secret, ...(facts?.secret ?? [])] }, whole);
  return { apiVersion, kind, plural, namespaced, hasStatus: true };
}

class RecordedInquirer extends Inquirer {
  constructor(
    override readonly api: RecordedApi,
    private readonly setting: Setting,
  ) {
    super(api);
  }

  override async resource(named: Named): Promise<Resource> {
    const facts = await this.#facts(named);
    const { fn, record } = this.setting;
    const whole = wholeOf(named);
    const undeclared = touchedBy(record, watchId(whole)).length > 0 ? whole : metadataOf(whole);
    const kind = fn.uses.get(formatKind(named))?.kind ?? undeclared;
    if (facts?.served === false && touchedBy(record, watchId(kind)).length === 0) throw notServed(named);
    return resourceOf(kind, facts, this.api, this.setting);
  }

  override inquiries(): Inquiries {
    const { doubts } = this.setting;
    return {
      may: async () => (
        doubts.add("live-read", "the answer to ctx.may is not recorded, and was taken to be yes"),
        true
      ),
      discover: async (named) => {
        const facts = await this.#facts(named);
        if (!facts) doubts.add("live-read", `the discovery of ${formatKind(named)} is not recorded`);
        return facts?.served && facts.resource ? { ...facts.resource } : undefined;
      },
    };
  }

  async #facts(named: Named): Promise<WatchFacts | undefined> {
    const { past } = this.setting;
    return (await past.facts(watchId(wholeOf(named)))) ?? past.facts(watchId(metadataOf(wholeOf(named))));
  }
}

function wholeOf(named: Named): Kind {
  return { secret: [], ...named, projection: "whole" };
}
