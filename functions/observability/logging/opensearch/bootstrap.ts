import type { JsonApi } from "watchbill";
import { ensureIndex, indicesOf } from "./indices.ts";
import { write } from "./requests.ts";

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
}

interface Task {
  completed: boolean;
  error?: object;
  response?: { failures?: object[]; timed_out?: boolean; canceled?: string };
}

export class MigrationError extends Error {
  override name = "MigrationError";
}

/**
 * Makes the alias write to a numbered index of the prefix, and moves older data there. Each step looks at the server,
 * so a run may die anywhere, and nothing is deleted before a reindex of it has ended without failures. Gives the
 * migration that is under way, if any. After a MigrationError the caller forgets it, and the next call starts anew.
 */
export async function bootstrap(api: JsonApi, series: Series, running?: Migration): Promise<Migration | undefined> {
  const { prefix, alias } = series;
  const own = (await indicesOf(api, `${prefix}-*`)).filter((name) => /^\d+$/.test(name.slice(prefix.length + 1)));
  const newest = own.at(-1) ?? `${prefix}-000001`;
  if (own.length === 0) await ensureIndex(api, newest);
  const older = (await Promise.all((series.older ?? []).map((pattern) => indicesOf(api, pattern)))).flat();
  // A shipper that starts first makes a real index of the alias's name.
  const isSquatted = (await indicesOf(api, alias)).includes(alias);
  const target = isSquatted ? newest : await pointAlias(api, alias, { own, newest, older });
  const sources = isSquatted ? [alias, ...older] : older;
  if (sources.length === 0) return undefined;

  const isCurrent = running && sources.every((source) => running.sources.includes(source));
  const task = isCurrent ? await api.get<Task>(`/_tasks/${encodeURIComponent(running.task)}`) : undefined;
  if (!task) {
    // What arrived during the copy would go with the index. Shippers retry a refused write.
    if (isSquatted) await blockWrites(api, alias, true);
    return startCopy(api, sources, target);
  }
  if (!task.completed) return running;
  const { failures, timed_out, canceled } = task.response ?? {};
  if (task.error || failures?.length !== 0 || timed_out || canceled) {
    if (isSquatted) await blockWrites(api, alias, false);
    throw new MigrationError(`copying ${sources.join(", ")} into ${target} failed, so nothing was deleted`);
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

function blockWrites(api: JsonApi, index: string, isBlocked: boolean): Promise<void> {
  return write(api, "PUT", `/${index}/_settings`, { index: { blocks: { write: isBlocked } } });
}

/** Documents keep their ids, so a second copy adds no twins. */
async function startCopy(api: JsonApi, sources: string[], target: string): Promise<Migration> {
  // A reindex sees only what a search would.
  for (const index of sources) await write(api, "POST", `/${encodeURIComponent(index)}/_refresh`);
  const copy = { source: { index: sources }, dest: { index: target } };
  const { task } = await write<Migration>(api, "POST", "/_reindex?wait_for_completion=false&refresh=true", copy);
  return { task, sources };
}
