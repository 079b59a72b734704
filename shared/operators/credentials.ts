import { randomInt } from "node:crypto";
import { isApiError, TerminalError } from "../errors.ts";
import type { ApplyOptions, Context, Desired } from "../functions/context.ts";
import { hashOf } from "../json.ts";
import { Secret } from "../kinds/built-in.ts";
import type { Kind } from "../kinds/kind.ts";
import { formatKey, keyOf, type Key, type KubeObject } from "../kinds/object.ts";
import { WaitingError } from "./report.ts";

const ALPHANUMERICS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const ATTEMPTS = 3;
const SALT = ".salt";

/** Text from a secure generator: letters and digits, unless another alphabet is given. */
export function randomPassword(length = 32, alphabet: string = ALPHANUMERICS): string {
  return Array.from({ length }, () => alphabet[randomInt(alphabet.length)]).join("");
}

/** A Secret's data as text, read live. Undefined if there is no such Secret. */
export async function readSecret(ctx: Context, key: Key | string): Promise<Record<string, string> | undefined> {
  const secret = await ctx.get(Secret, key, { live: true });
  return secret && decoded(secret.data);
}

/** One value of a Secret. A missing Secret is a WaitingError, and a missing or empty value a TerminalError. */
export async function secretValue(ctx: Context, { key, ...secret }: Key & { key: string }): Promise<string> {
  const data = await readSecret(ctx, { name: secret.name, namespace: secret.namespace });
  if (!data) throw new WaitingError(`waiting for Secret ${formatKey(secret)}`);
  const value = Object.hasOwn(data, key) && data[key];
  if (!value) throw new TerminalError(`Secret ${formatKey(secret)} has no value under "${key}"`);
  return value;
}

/** The same object, with the fields that its kind declares secret. It may be a later version. */
export async function unredacted<T extends KubeObject>(ctx: Context, kind: Kind<T>, object: NoInfer<T>): Promise<T> {
  const live = await ctx.get(kind, keyOf(object), { live: true });
  if (live?.metadata.uid === object.metadata.uid) return live;
  throw new WaitingError(`${kind.kind} ${formatKey(object.metadata)} has been deleted`);
}

export interface GenerateOptions<Name extends string> extends Pick<ApplyOptions, "owner"> {
  /** More keys, worked out on each run from all that is stored or was generated. They replace stored ones. */
  derive?(values: Record<Name, string> & Partial<Record<string, string>>): Derived | Promise<Derived>;
}

type Derived = Record<string, string>;

/**
 * Keeps a Secret whose values are made once, and gives them. A generator runs only for a key that is missing, and no
 * stored key is dropped. The write names the version that was read, so of two racing runs the loser takes the
 * winner's values. Call it on every run if Secrets are pruned.
 *
 * @example
 * const { password } = await generateOnce(ctx, { name: "database" }, { password: randomPassword });
 */
export async function generateOnce<Name extends string>(
  ctx: Context,
  metadata: Desired<KubeObject>["metadata"],
  generators: Record<Name, () => string | Promise<string>>,
  options: GenerateOptions<Name> = {},
): Promise<Record<Name, string>> {
  const key = keyOf({ metadata });
  for (let attempt = 1; ; attempt++) {
    // A miss in the cache may be stale, but then the create meets a conflict.
    const isNew = attempt === 1 && !(await ctx.get(Secret, key));
    const stored = isNew ? undefined : await ctx.get(Secret, key, { live: true });
    const values = decoded(stored?.data);
    const fresh: Derived = {};
    for (const [name, generate] of Object.entries<() => string | Promise<string>>(generators)) {
      if (!values[name]) values[name] = fresh[name] = await generate();
    }
    const stringData = { ...fresh, ...(await options.derive?.(values)) };
    try {
      const desired = { metadata, data: stored?.data, stringData };
      await ctx.apply(Secret, desired, { owner: options.owner, over: stored ?? null });
      return { ...values, ...stringData } as Record<Name, string>;
    } catch (error) {
      if (!isApiError(error, 409) || attempt === ATTEMPTS) throw error;
    }
  }
}

/**
 * Applies a Secret, and gives a hash of its content for `restartOn`. The hash is salted with one more key of the
 * Secret, so that nobody who reads it on a pod can test guesses of a password.
 */
export async function applySecret(
  ctx: Context,
  metadata: Desired<KubeObject>["metadata"],
  content: Record<string, string>,
  options?: ApplyOptions,
): Promise<string> {
  const salt = (await readSecret(ctx, keyOf({ metadata })))?.[SALT] || randomPassword();
  const stringData = { ...content, [SALT]: salt };
  await ctx.apply(Secret, { metadata, stringData }, options);
  return hashOf(stringData);
}

function decoded(data: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(data).map(([key, text]) => [key, Buffer.from(text, "base64").toString()]));
}
