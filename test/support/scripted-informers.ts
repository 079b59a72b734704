import { EventEmitter, on } from "node:events";
import { vi } from "vitest";
import { defineIndex, Informer, Pod } from "../../shared/index.ts";

export const settle = () => vi.advanceTimersByTimeAsync(0);

/** A source that passes on whatever the test sends, to every open feed. */
export class ScriptedSource {
  batches = new EventEmitter().setMaxListeners(0);
  feeds = [];

  async *feed(kind, namespace, signal) {
    const feed = { kind: kind.kind, namespace, open: true };
    this.feeds.push(feed);
    try {
      for await (const [steps, only] of on(this.batches, "batch", { signal })) if (!only || only === kind) yield steps;
    } catch {
      // The signal aborted.
    }
    feed.open = false;
  }

  send(...steps) {
    return this.sendTo(undefined, ...steps);
  }

  async sendTo(kind, ...steps) {
    this.batches.emit("batch", steps, kind);
    await settle();
  }
}

export function pod(name, version = 1, { spec = {}, ...metadata } = {}) {
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { namespace: "shop", name, uid: name, resourceVersion: String(version), ...metadata },
    spec,
  };
}

export const upsert = (object) => ({ type: "upsert", object });
export const remove = (object) => ({ type: "delete", object });
export const position = (position) => ({ type: "position", position });
export const listing = (...objects) => [{ type: "listing" }, ...objects.map(upsert), { type: "listed" }];
export const label = ({ metadata }) => `${metadata.uid}@${metadata.resourceVersion}`;
export const labels = (objects) => objects.map(label).sort();

/** Adds a handler that writes down what it hears. After `hold()` each call hangs until `release()`. */
export function listen(informer, options) {
  const heard = [];
  let gate;
  let open;
  const hear = (text) => (heard.push(text), gate);
  const registration = informer.addEventHandler(
    {
      onAdd: (object, { initial }) => hear(`${initial ? "initial" : "add"} ${label(object)}`),
      onUpdate: (previous, object) => hear(`update ${label(previous)} ${label(object)}`),
      onDelete: (object, { tombstone }) => hear(`${tombstone ? "tombstone" : "delete"} ${label(object)}`),
    },
    options,
  );
  return {
    registration,
    take: () => heard.splice(0),
    hold: () => void (gate = new Promise((resolve) => (open = resolve))),
    release: () => (open(), settle()),
  };
}

export function started(options) {
  const source = new ScriptedSource();
  const informer = new Informer(source, Pod, options);
  const errors = [];
  informer.addErrorHandler((error) => errors.push(error));
  informer.start();
  return { source, informer, lister: informer.lister, errors, handler: listen(informer) };
}

export async function synced(objects, options) {
  const setup = started(options);
  await setup.source.send(...listing(...objects));
  setup.handler.take();
  return setup;
}

export const byNode = defineIndex(Pod, "node", ({ spec }) => spec.nodes ?? []);
