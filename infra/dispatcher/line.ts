/** First in, first out, without duplicates. */
class Queue<Item> extends Set<Item> {
  // Starting a new iterator each time would step over all the deleted entries again.
  #front = this.values();

  shift(): Item {
    const item = this.#front.next().value as Item;
    this.delete(item);
    return item;
  }
}

/** Namespaces take turns, and each is first in, first out, without duplicates. Every step takes constant time. */
export class Line<Item extends { namespace?: string }> {
  size = 0;
  readonly #queues = new Map<string | undefined, Queue<Item>>();
  readonly #turns = new Queue<Queue<Item>>();

  has(item: Item): boolean {
    return !!this.#queues.get(item.namespace)?.has(item);
  }

  /** Whether it is all that waits in its namespace. */
  hasOnly(item: Item): boolean {
    return this.has(item) && this.#queues.get(item.namespace)?.size === 1;
  }

  add(item: Item): void {
    if (this.has(item)) return;
    const queue = this.#queues.get(item.namespace) ?? new Queue();
    this.#queues.set(item.namespace, queue.add(item));
    this.#turns.add(queue);
    this.size++;
  }

  delete(item: Item): void {
    const queue = this.#queues.get(item.namespace);
    if (queue?.delete(item)) this.#left(item, queue);
  }

  /** The line must not be empty. */
  shift(): Item {
    const queue = this.#turns.shift();
    const item = queue.shift();
    if (queue.size > 0) this.#turns.add(queue);
    this.#left(item, queue);
    return item;
  }

  #left({ namespace }: Item, queue: Queue<Item>): void {
    this.size--;
    if (queue.size > 0) return;
    this.#queues.delete(namespace);
    this.#turns.delete(queue);
  }
}
