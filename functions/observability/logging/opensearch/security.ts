import { hashOf, type Context } from "watchbill";
import { namespaceOf } from "../../children.ts";
import type { OpenSearch } from "./cluster.ts";
import { exclusively } from "./lock.ts";
import { covers, retryingConflicts, write } from "./requests.ts";

/** The role of every user that ships logs. */
export const INDEX_ROLE = "cluster_index";

export type Collection = "roles" | "internalusers" | "rolesmapping";

export interface Entry extends Record<string, unknown> {
  description?: string;
}

interface Mapping extends Entry {
  users?: string[];
  backend_roles?: string[];
  and_backend_roles?: string[];
  hosts?: string[];
}

function pathOf(collection: Collection, name: string): string {
  return `/_plugins/_security/api/${collection}/${encodeURIComponent(name)}`;
}

export async function readEntry(server: OpenSearch, collection: Collection, name: string): Promise<Entry | undefined> {
  const reply = await server.api.get<Record<string, Entry>>(pathOf(collection, name));
  if (reply && !Object.hasOwn(reply, name)) throw new Error(`GET ${pathOf(collection, name)} answered without it`);
  return reply?.[name];
}

/** The server keeps a whole collection in one document, so writes to different entries can conflict. */
export function putEntry(server: OpenSearch, collection: Collection, name: string, entry: Entry): Promise<void> {
  return retryingConflicts(() => write(server.api, "PUT", pathOf(collection, name), entry));
}

export function deleteEntry(server: OpenSearch, collection: Collection, name: string): Promise<void> {
  return retryingConflicts(() => server.api.delete(pathOf(collection, name)));
}

export async function ensureRole(server: OpenSearch, name: string, role: Entry): Promise<void> {
  if (!covers(await readEntry(server, "roles", name), role)) await putEntry(server, "roles", name, role);
}

/** Mappings have no compare-and-set, so changes to one take turns. */
export function withMapping(
  ctx: Context,
  { cluster }: OpenSearch,
  role: string,
  change: () => Promise<void>,
): Promise<void> {
  const name = `opni-rolesmapping-${hashOf([cluster.metadata.name, role]).slice(0, 20)}`;
  return exclusively(ctx, { namespace: namespaceOf(cluster), name }, change);
}

/** Puts one user in a role's mapping or takes them out, keeping all else. */
export async function setMapped(
  ctx: Context,
  server: OpenSearch,
  { role, user }: { role: string; user: string },
  isWanted: boolean,
): Promise<void> {
  const read = async (): Promise<Mapping> => (await readEntry(server, "rolesmapping", role)) ?? {};
  const isRight = ({ users = [] }: Mapping): boolean => users.includes(user) === isWanted;
  if (isRight(await read())) return;
  await withMapping(ctx, server, role, async () => {
    const { users: before = [], backend_roles = [], and_backend_roles = [], hosts = [], description } = await read();
    const users = [...before.filter((other) => other !== user), ...(isWanted ? [user] : [])];
    const lists = { users, backend_roles, and_backend_roles, hosts };
    if (Object.values(lists).flat().length === 0) await deleteEntry(server, "rolesmapping", role);
    else await putEntry(server, "rolesmapping", role, { ...lists, description });
    if (!isRight(await read())) throw new Error(`someone else has changed the mapping of ${role} at the same time`);
  });
}
