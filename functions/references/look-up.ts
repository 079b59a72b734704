import { setTimeout as sleep } from "node:timers/promises";
import { defineKind, isDnsLabel, type Inquiries, type Key } from "watchbill";
import type { KindName } from "./kinds.ts";
import type { Served } from "./rules/survey.ts";

/** How many calls to the API server one request has in flight. */
export const CALLS_AT_ONCE = 16;
/** For one rule and request. Each can cost an access review and a live read. */
export const MOST_REFERENCES = 500;

/** Reads the cache, gives it a moment to catch up, reads it again, and lets the API server have the last word. */
export async function lookUp<T>(read: (live: boolean) => Promise<T>, waitMs: number): Promise<T> {
  return (await read(false)) || (await sleep(waitMs).then(() => read(false))) || read(true);
}

/** Whether any object could have this key. One that fails is missing, and must not reach a URL. */
export function isPossible({ namespaced }: Pick<Served, "namespaced">, { namespace = "", name }: Key): boolean {
  if (namespaced && !isDnsLabel(namespace)) return false;
  return name.length <= 512 && !/^\.{0,2}$|[/%\p{Cc}]/u.test(name);
}

/** Finds a kind that a referrer chose freely. Undefined unless it is served and namespaced. */
export async function discoverNamespaced(ctx: Inquiries, named: KindName): Promise<Served | undefined> {
  if (named.apiVersion.length > 320) return undefined;
  // An autoscaler goes by group and kind, so it works with a version that is long gone.
  const found = (await ctx.discover(named)) ?? (await ctx.discover(named, { anyVersion: true }));
  return found?.namespaced ? { kind: defineKind(found), namespaced: true } : undefined;
}

/** Makes a question be asked once for each id. */
export function askingOnce<T>(): (id: string, ask: () => Promise<T>) => Promise<T> {
  const answers = new Map<string, Promise<T>>();
  return (id, ask) => {
    const answer = answers.get(id) ?? ask();
    answers.set(id, answer);
    return answer;
  };
}
