/** So many objects that change together are a sign of load. A full batch needs no help. */
const BURST_OBJECTS = 3;
const FULL_BATCH = 100;
const GATHER_MS = 25;

type Namespace = string | undefined;

interface Gate {
  held: Set<string>;
  opened: Promise<void>;
  open(): void;
}

/**
 * After a burst in a namespace, lets its next changes gather, which saves every later step most of its system calls.
 * That delays no lone change and no other namespace, and one object is no burst however often it changes.
 */
export class Gathering {
  readonly #gates = new Map<Namespace, Gate>();

  /** What a change has to wait for, if anything. */
  hold(namespace: Namespace, id: string): Promise<void> | undefined {
    const gate = this.#gates.get(namespace);
    if (gate && gate.held.add(id).size >= FULL_BATCH) gate.open();
    return gate?.opened;
  }

  /** Call it with the objects of each batch, after `hold`. */
  note(batch: { namespace: Namespace; id: string }[]): void {
    if (batch.length < BURST_OBJECTS) return;
    const changed = new Map<Namespace, Set<string>>();
    for (const { namespace, id } of batch)
      changed.set(namespace, (changed.get(namespace) ?? new Set<string>()).add(id));
    for (const [namespace, ids] of changed) this.#closeAfter(namespace, ids);
  }

  #closeAfter(namespace: Namespace, { size }: ReadonlySet<string>): void {
    if (size < BURST_OBJECTS || size >= FULL_BATCH || this.#gates.has(namespace)) return;
    const held = new Set<string>();
    let release: () => void;
    const opened = new Promise<void>((resolve) => (release = resolve));
    const open = (): void => {
      clearTimeout(timer);
      this.#gates.delete(namespace);
      release();
      this.#closeAfter(namespace, held);
    };
    const timer = setTimeout(open, GATHER_MS);
    this.#gates.set(namespace, { held, opened, open });
  }
}
