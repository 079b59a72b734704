import { formatKey, NameTakenError, type KubeObject, type ObjectContext } from "watchbill";
import { isSame, type OpenSearch } from "../opensearch/cluster.ts";
import { covers } from "../opensearch/requests.ts";
import { putEntry, readEntry, type Collection, type Entry } from "../opensearch/security.ts";
import type { Account } from "./kinds.ts";

type Holder = KubeObject & { status?: { account?: Account } };

const MARK = "Kept by Opni for";

/** Users and roles have one namespace for a whole cluster, so each says in its description whose it is. */
export function markOf({ kind, metadata }: KubeObject): string {
  return `${MARK} ${kind} ${formatKey(metadata)}`;
}

/**
 * An edit by hand may have dropped the mark from an entry that the holder is on record as having written. The server
 * lets the admin certificate change even a reserved entry, so that is refused here.
 */
export function isOthers(entry: Entry | undefined, holder: KubeObject, isRecorded: boolean): boolean {
  if (!entry || entry.description === markOf(holder)) return false;
  return !isRecorded || !!entry.reserved || !!entry.description?.startsWith(MARK);
}

/** Reads an entry that the holder is about to write. Throws NameTakenError if it is someone else's. */
export async function readOwn(
  server: OpenSearch,
  [collection, name]: [Collection, string],
  holder: KubeObject,
  isRecorded: boolean,
): Promise<Entry | undefined> {
  const entry = await readEntry(server, collection, name);
  if (!isOthers(entry, holder, isRecorded)) return entry;
  const what = collection === "roles" ? "role" : "user";
  throw new NameTakenError(`OpenSearch already has a ${what} ${name}, which was not made for this ${holder.kind}`);
}

/** The account on record if it is still the one that is wanted. Any other is removed first. */
export async function currentAccount(
  ctx: ObjectContext<Holder>,
  { status }: Holder,
  wanted: Account,
  remove: (account: Account) => Promise<void>,
): Promise<Account | undefined> {
  const account = status?.account;
  if (!account || (account.username === wanted.username && isSame(account.opensearch, wanted.opensearch)))
    return account;
  await remove(account);
  await ctx.setStatus({ account: null });
}

export interface UserPlan {
  wanted: Required<Account>;
  recorded: Account | undefined;
  password: string;
  profile: Entry;
}

/** Sends the user if it is missing or has drifted, or if the password is not the one that was last sent. */
export async function keepUser(
  ctx: ObjectContext<Holder>,
  server: OpenSearch,
  holder: Holder,
  { wanted, recorded, password, ...plan }: UserPlan,
): Promise<void> {
  const { opensearch, username, revision } = wanted;
  const stored = await readOwn(server, ["internalusers", username], holder, !!recorded?.revision);
  // The empty lists take away rights that someone has added.
  const profile = { backend_roles: [], opendistro_security_roles: [], ...plan.profile, description: markOf(holder) };
  if (recorded?.revision === revision && covers(stored, profile)) return;
  if (!recorded) await ctx.setStatus({ account: { opensearch, username } });
  await putEntry(server, "internalusers", username, { ...profile, password });
  await ctx.setStatus({ account: wanted });
}
