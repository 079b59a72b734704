/** What a handler is told about one key. */
export type Notice<T> =
  | { type: "add"; object: T; initial: boolean }
  | { type: "update"; object: T; previous: T }
  | { type: "delete"; object: T; tombstone: boolean };

/** Notices of one key that are delivered together: one, or a delete and then the add of its successor. */
interface Slot<T> {
  key: string;
  notices: Notice<T>[];
}

/**
 * The notices that one handler has yet to get. Past its limit, a notice is folded into the last one waiting for the
 * same key, so it grows by at most one slot per object. Each key keeps its order and its final state.
 */
export class Backlog<T> {
  readonly #slots = new Set<Slot<T>>();
  readonly #lastSlotOf = new Map<string, Slot<T>>();
  readonly #limit: number;
  #initialAdds = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** Whether an add of the initial list is waiting, or was taken and is still being handled. */
  get hasInitialAdds(): boolean {
    return this.#initialAdds > 0;
  }

  push(key: string, notice: Notice<T>): void {
    if (isInitial(notice)) this.#initialAdds++;
    const slot = this.#slots.size >= this.#limit ? this.#lastSlotOf.get(key) : undefined;
    const last = slot?.notices.pop();
    if (!slot || !last) {
      const added = { key, notices: [notice] };
      this.#slots.add(added);
      this.#lastSlotOf.set(key, added);
      return;
    }
    const folded = fold(last, notice);
    if (folded.length === 0 && isInitial(last)) this.#initialAdds--;
    slot.notices.push(...folded);
    if (slot.notices.length === 0) this.#remove(slot);
  }

  /** Takes notices until none is left, those pushed meanwhile included. */
  *drain(): Generator<[key: string, notice: Notice<T>]> {
    for (const slot of this.#slots) {
      this.#remove(slot);
      for (const notice of slot.notices) {
        yield [slot.key, notice];
        if (isInitial(notice)) this.#initialAdds--;
      }
    }
  }

  #remove(slot: Slot<T>): void {
    this.#slots.delete(slot);
    if (this.#lastSlotOf.get(slot.key) === slot) this.#lastSlotOf.delete(slot.key);
  }
}

function fold<T>(earlier: Notice<T>, later: Notice<T>): Notice<T>[] {
  if (earlier.type === "delete") return [earlier, later];
  if (later.type !== "delete") return [{ ...earlier, object: later.object }];
  // A handler that never heard of an object need not hear of its end.
  return earlier.type === "add" ? [] : [later];
}

function isInitial(notice: Notice<unknown>): boolean {
  return notice.type === "add" && notice.initial;
}
