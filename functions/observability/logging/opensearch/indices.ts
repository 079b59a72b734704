import type { JsonApi } from "watchbill";
import { covers, refusalOf, retryingConflicts, write } from "./requests.ts";

export interface Lifecycle {
  pattern: string;
  rolloverSize: string;
  /** Without it, indices go from warm to delete. */
  coldAge?: string;
  deleteAge: string;
}

function policyOf({ pattern, rolloverSize, coldAge, deleteAge }: Lifecycle): object {
  const retry = { count: 3, backoff: "exponential", delay: "1m" };
  const state = (name: string, actions: object[], next?: string, age?: string): object => ({
    name,
    actions: actions.map((action) => ({ retry, ...action })),
    transitions: next ? [{ state_name: next, conditions: age && { min_index_age: age } }] : [],
  });
  const warming = [
    { replica_count: { number_of_replicas: 0 } },
    { index_priority: { priority: 50 } },
    { force_merge: { max_num_segments: 1 } },
  ];
  return {
    description: `Rolls over and expires ${pattern}`,
    default_state: "hot",
    ism_template: [{ index_patterns: [pattern], priority: 100 }],
    states: [
      state("hot", [{ rollover: { min_index_age: "1d", min_size: rolloverSize } }], "warm"),
      state("warm", warming, coldAge ? "cold" : "delete", coldAge ?? deleteAge),
      ...(coldAge ? [state("cold", [{ read_only: {} }], "delete", deleteAge)] : []),
      state("delete", [{ delete: {} }]),
    ],
  };
}

export async function ensurePolicy(api: JsonApi, id: string, lifecycle: Lifecycle): Promise<void> {
  const path = `/_plugins/_ism/policies/${encodeURIComponent(id)}`;
  const policy = policyOf(lifecycle);
  await retryingConflicts(async () => {
    const stored = await api.get<{ policy: object; _seq_no: number; _primary_term: number }>(path);
    if (covers(stored?.policy, policy)) return;
    const condition = stored ? `?if_seq_no=${stored._seq_no}&if_primary_term=${stored._primary_term}` : "";
    await write(api, "PUT", path + condition, { policy });
  });
}

export interface RolloverTemplate {
  pattern: string;
  policy: string;
  alias: string;
  pipeline?: string;
  shards?: number;
  mappings: object;
}

export async function ensureTemplate(api: JsonApi, name: string, plan: RolloverTemplate): Promise<void> {
  // Nested and as text, which is how the server gives settings back.
  const index = {
    number_of_shards: String(plan.shards ?? 1),
    number_of_replicas: "1",
    default_pipeline: plan.pipeline,
    opendistro: { index_state_management: { policy_id: plan.policy, rollover_alias: plan.alias } },
  };
  const template = { settings: { index }, mappings: plan.mappings };
  const wanted = { index_patterns: [plan.pattern], priority: 100, template };
  const path = `/_index_template/${encodeURIComponent(name)}`;
  const stored = await api.get<{ index_templates: { index_template: object }[] }>(path);
  if (!covers(stored?.index_templates[0]?.index_template, wanted)) await write(api, "PUT", path, wanted);
}

export async function ensurePipeline(api: JsonApi, name: string, processors: object[]): Promise<void> {
  const path = `/_ingest/pipeline/${encodeURIComponent(name)}`;
  if (!covers(await api.get(path), { [name]: { processors } })) await write(api, "PUT", path, { processors });
}

/** For the indices that were made before their template named the pipeline. */
export async function ensureDefaultPipeline(api: JsonApi, pattern: string, pipeline: string): Promise<void> {
  // An index that has none of the settings asked for would be left out, and each has a uuid.
  const stored = await api.get<object>(`/${pattern}/_settings/index.default_pipeline,index.uuid`);
  const settings = { index: { default_pipeline: pipeline } };
  if (Object.values(stored ?? {}).every((index) => covers(index, { settings }))) return;
  await write(api, "PUT", `/${pattern}/_settings`, settings);
}

/** The indices that a pattern or an alias leads to: their uuids, by name and in the order of the names. */
export async function indicesOf(api: JsonApi, pattern: string): Promise<Map<string, string>> {
  const path = `/_cat/indices/${encodeURIComponent(pattern)}?format=json&h=index,uuid`;
  const rows = (await api.get<{ index: string; uuid: string }[]>(path)) ?? [];
  return new Map(rows.sort((a, b) => (a.index < b.index ? -1 : 1)).map(({ index, uuid }) => [index, uuid]));
}

export async function ensureIndex(api: JsonApi, name: string, mappings?: object): Promise<void> {
  if ((await indicesOf(api, name)).size > 0) return;
  await write(api, "PUT", `/${encodeURIComponent(name)}`, { mappings }).catch((error: unknown) => {
    if (!refusalOf(error)?.body.includes("resource_already_exists_exception")) throw error;
  });
}
