import { randomBytes } from "node:crypto";
import type { Context } from "watchbill";
import type { Entry, Head } from "../decision/snapshot.ts";
import { HEAD, QueueLedger, type LedgerObject } from "./kind.ts";
import { ordersIn, type Order } from "./orders.ts";

/** The head is rewritten by every pass that decides anything, so entries move out of it early. */
const HEAD_CHARACTERS = 24_000;
const CHUNK_CHARACTERS = 200_000;
/** Longer than any run, so no decider can still be about to refer to a chunk of this age. */
const ABANDONED_AFTER_MS = 3_600_000;

interface Chunk {
  name: string;
  /** The positions of its entries that no longer count. */
  without: number[];
}

interface HeadFields {
  chunks: Chunk[];
  line?: Head;
  writtenAt: number;
}

export interface Contents {
  entries: readonly Entry[];
  line: Head | undefined;
  orders: readonly Order[];
}

/** One version of the ledger. Without `contents` it is missing or damaged, and must be rebuilt. */
export interface Ledger {
  object: LedgerObject | undefined;
  contents?: Contents & { writtenAt: number };
  chunks: ReadonlyMap<string, readonly Entry[]>;
}

type Get = (name: string, live: boolean) => Promise<LedgerObject | undefined>;

/** Chunks never change, and their names are never used again. */
let parsedChunks: Ledger["chunks"] = new Map();

/** It may be stale. That is safe, since `writeLedger` then fails, and nothing follows from a pass but that write. */
export async function readLedger(get: Get): Promise<Ledger> {
  const object = await get(HEAD, false);
  const head = parse<HeadFields>(object?.spec.head);
  const loose = parse<Entry[]>(object?.spec.entries);
  const chunks = new Map<string, readonly Entry[]>();
  if (!object || !Array.isArray(head?.chunks) || !Array.isArray(loose)) return { object, chunks };
  await Promise.all(
    head.chunks.map(async ({ name }) => {
      const entries =
        parsedChunks.get(name) ?? parse<Entry[]>(((await get(name, false)) ?? (await get(name, true)))?.spec.entries);
      if (Array.isArray(entries)) chunks.set(name, entries);
    }),
  );
  parsedChunks = chunks;
  if (chunks.size < head.chunks.length) return { object, chunks: new Map() };
  const sealed = head.chunks.flatMap(({ name, without }) => {
    const dropped = new Set(without);
    return chunks.get(name)?.filter((_, position) => !dropped.has(position)) ?? [];
  });
  const orders = [...ordersIn(object).values()];
  return {
    object,
    chunks,
    contents: { entries: [...sealed, ...loose], line: head.line, orders, writtenAt: head.writtenAt },
  };
}

/**
 * Replaces the version that was read, or throws a conflict. New chunks are written first and count for nothing until
 * the head names them, so a crash at any point leaves the old ledger or the new one.
 */
export async function writeLedger(ctx: Context, before: Ledger, { entries, line, orders }: Contents): Promise<void> {
  const unsealed = new Set(entries);
  const chunks: Chunk[] = [];
  for (const [name, sealed] of before.chunks) {
    const without = sealed.flatMap((entry, position) => (unsealed.has(entry) ? [] : position));
    if (without.length * 2 > sealed.length) continue;
    for (const entry of sealed) unsealed.delete(entry);
    chunks.push({ name, without });
  }
  const dissolved = chunks.length < before.chunks.size;

  const version = (before.object?.metadata.generation ?? 0) + 1;
  let loose = [...unsealed].map((entry) => JSON.stringify(entry));
  if (loose.reduce((size, text) => size + text.length, 0) > HEAD_CHARACTERS) {
    for (const texts of inBundles(loose)) {
      const name = `${HEAD}-${version}-${randomBytes(6).toString("hex")}`;
      await ctx.create(QueueLedger, { metadata: { name }, spec: { entries: `[${texts.join()}]` } });
      chunks.push({ name, without: [] });
    }
    loose = [];
  }
  const head: HeadFields = { chunks, line, writtenAt: Date.now() };
  const spec = { head: JSON.stringify(head), entries: `[${loose.join()}]`, orders: JSON.stringify(orders) };
  if (before.object) await ctx.patch(QueueLedger, before.object, { spec });
  else await ctx.create(QueueLedger, { metadata: { name: HEAD }, spec });
  if (dissolved || !before.contents) await discardChunks(ctx, new Set(chunks.map(({ name }) => name)), version);
}

/** A chunk that was made for this version or an earlier one, and that this version does not name, never will be named. */
async function discardChunks(ctx: Context, named: ReadonlySet<string>, version: number): Promise<void> {
  for (const chunk of await ctx.list(QueueLedger)) {
    const { name, creationTimestamp = "" } = chunk.metadata;
    const madeFor = Number(new RegExp(`^${HEAD}-(\\d+)-`).exec(name)?.[1]);
    const isAbandoned = madeFor <= version || Date.now() - Date.parse(creationTimestamp) > ABANDONED_AFTER_MS;
    if (madeFor && isAbandoned && !named.has(name)) await ctx.delete(QueueLedger, chunk);
  }
}

function* inBundles(texts: string[]): Generator<string[]> {
  let [start, size] = [0, 0];
  for (const [position, { length }] of texts.entries()) {
    if (size > 0 && size + length > CHUNK_CHARACTERS) {
      yield texts.slice(start, position);
      [start, size] = [position, 0];
    }
    size += length;
  }
  yield texts.slice(start);
}

function parse<T>(text: string | undefined): T | undefined {
  try {
    return JSON.parse(text ?? "") as T;
  } catch {
    return undefined;
  }
}
