import { formatKind, type Kind } from "../kinds/kind.ts";
import { formatKey, type Key } from "../kinds/object.ts";

/** A lister does not hold the object. It may exist all the same: too new for the cache, or filtered out. */
export class NotFoundError extends Error {
  override name = "NotFoundError";

  constructor(
    readonly kind: Kind,
    readonly key: Key,
  ) {
    super(`${formatKind(kind)} ${formatKey(key)} is not in the cache`);
  }
}
