import type { JsonApi } from "watchbill";
import { ensureIndex, indicesOf } from "./indices.ts";
import { write } from "./requests.ts";

/** A copy that has failed will probably fail again, and each try loads the server and may block writes. */
const PAUSE_MS = 3_600_000;

export interface Series {
  prefix: string;
  alias: string;
  /** Patterns of earlier releases' indices, whose documents move into this series. */
  older?: string[];
}

/** A reindex that runs in the server. It can take hours, so the caller keeps this from one run to the next. */
export interface Migration {
  task: string;
  sources: string[];
  /** A name may come to mean another index, of which the task says nothing. */
  sourceUuids: string[];
  targetUuid: string;
  failedAt?: string;
}

interface Task {
  completed: boolean;
  error?: object;
  response?: { failures?: object[]; timed_out?: boolean; canceled?: string };
}

export class MigrationError extends Error {
  override name = "MigrationError";

  constructor(readonly migration: Migration) {
    super(`copying ${migration.sources.join(", ")} failed, so nothing was deleted: see the task ${migration.task}`);
  }
}

/**
 * Makes the alias write to a numbered index of the prefix, and moves older data there. Each step looks at the server,
 * so a run may die anywhere, and nothing is deleted before a reindex of it has ended without failures. Gives the
 * migration that is under way, if any. Given the migration of a MigrationError, it pauses for an hour before it starts anew.
 */
export async function bootstrap(api: JsonApi, series: Series, running?: Migration): Promise<Migration | undefined> {
  const { prefix, alias } = series;
  const numbered = async (): Promise<Map<string, string>> =>
    new Map([...(await indicesOf(api, `${prefix}-*`))].filter(([name]) => /^\d+$/.test(name.slice(prefix.length + 1))));
  let ownUuids = await numbered();
  if (ownUuids.size === 0) {
    await ensureIndex(api, `${prefix}-000001`);
    ownUuids = await numbered();
  }
  const own = [...ownUuids.keys()];
  const newest = own.at(-1) ?? `${prefix}-000001`;
  const found = await Promise.all((series.older ?? []).map((pattern) => indicesOf(api, pattern)));
  const sources = new Map(found.flatMap((indices) => [...indices]));
  const older = [...sources.keys()];
  // A shipper that starts first makes a real index of the alias's name.
  const squatter = (await indicesOf(api, alias)).get(alias);
  const isSquatted = squatter !== undefined;
  if (isSquatted) sources.set(alias, squatter);
  const target = isSquatted ? newest : await pointAlias(api, alias, { own, newest, older });
  if (sources.size === 0) return undefined;

  const isCurrent =
    running &&
    [...ownUuids.values()].includes(running.targetUuid) &&
    [...sources.values()].every((uuid) => running.sourceUuids.includes(uuid));
  if (isCurrent && running.failedAt && Date.now() - Date.parse(running.failedAt) < PAUSE_MS)
    throw new MigrationError(running);
  const path = isCurrent && !running.failedAt && `/_tasks/${encodeURIComponent(running.task)}`;
  const task = path && (await api.get<Task>(path));
  const block = async (isBlocked: boolean): Promise<void> => {
    if (isSquatted) await write(api, "PUT", `/${alias}/_settings`, { index: { blocks: { write: isBlocked } } });
  };
  if (!running || !task) {
    const names = [...sources.keys()];
    try {
      // What arrived during the copy would go with the index. Shippers retry a refused write.
      await block(true);
      const uuids = { sourceUuids: [...sources.values()], targetUuid: ownUuids.get(target) ?? "" };
      return { task: await startCopy(api, names, target), sources: names, ...uuids };
    } catch (error) {
      await block(false);
      throw error;
    }
  }
  if (!task.completed) return running;
  const { failures, timed_out, canceled } = task.response ?? {};
  if (task.error || failures?.length !== 0 || timed_out || canceled) {
    await block(false);
    throw new MigrationError({ ...running, failedAt: new Date().toISOString() });
  }
  if (isSquatted) {
    const actions = [{ add: { index: target, alias, is_write_index: true } }, { remove_index: { index: alias } }];
    await write(api, "POST", "/_aliases", { actions });
  }
  for (const index of older) await api.delete(`/${encodeURIComponent(index)}`);
}

/** Gives the index that the alias writes to, which moves at each rollover. */
async function pointAlias(
  api: JsonApi,
  alias: string,
  { own, newest, older }: { own: string[]; newest: string; older: string[] },
): Promise<string> {
  type Holders = Record<string, { aliases: Record<string, { is_write_index?: boolean }> }>;
  const holders = (await api.get<Holders>(`/_alias/${alias}`)) ?? {};
  const writer = Object.keys(holders).find((index) => holders[index]?.aliases[alias]?.is_write_index);
  const target = writer && own.includes(writer) ? writer : newest;
  const actions: object[] = older.filter((index) => index in holders).map((index) => ({ remove: { index, alias } }));
  if (writer !== target) {
    if (writer && !older.includes(writer)) actions.push({ add: { index: writer, alias, is_write_index: false } });
    actions.push({ add: { index: target, alias, is_write_index: true } });
  }
  if (actions.length > 0) await write(api, "POST", "/_aliases", { actions });
  return target;
}

/** Gives the task. Documents keep their ids, so a second copy adds no twins. */
async function startCopy(api: JsonApi, sources: string[], target: string): Promise<string> {
  // A reindex sees only what a search would.
  for (const index of sources) await write(api, "POST", `/${encodeURIComponent(index)}/_refresh`);
  const copy = { source: { index: sources }, dest: { index: target } };
  const { task } = await write<Migration>(api, "POST", "/_reindex?wait_for_completion=false&refresh=true", copy);
  return task;
}
