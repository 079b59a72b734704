import { isMapping } from "../json.ts";

type Fields = Record<string, unknown>;

/** The merge patch that turns `before` into `after`, where `after` itself would leave the other keys in place. */
export function replacing<T>(before: unknown, after: T | undefined): T | null {
  if (!isMapping(before) || !isMapping(after)) return after ?? null;
  const [old, wanted] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  const keys = new Set([...old.keys(), ...wanted.keys()]);
  return Object.fromEntries([...keys].map((key) => [key, replacing(old.get(key), wanted.get(key))])) as T;
}

/** The same for the fields that `after` has, even as undefined. Others stay. */
export function replacingFields<T extends object>(before: object | undefined, after: T): T {
  const fields = Object.entries(after as Fields).map(([name, value]) => [
    name,
    replacing((before as Fields)?.[name], value),
  ]);
  return Object.fromEntries(fields) as T;
}
