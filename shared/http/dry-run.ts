import type { Fetched } from "./fetch.ts";

type Listener = (method: string, origin: string) => void;

// A global, so that it also binds a copy of this module that a function has bundled.
const LISTENER = Symbol.for("watchbill.dry-run");
const processWide = globalThis as { [LISTENER]?: Listener };
const READING_METHODS = ["GET", "HEAD", "OPTIONS"];

/** Whether this is `watchbill run --dry-run`. Ask before changing anything by a way of your own, such as `fetch` or SSH. */
export function isDryRun(): boolean {
  return LISTENER in processWide;
}

/** From now on, the HTTP helpers send only requests that read. It cannot be undone. */
export function holdBackRequests(listener: Listener): void {
  Object.defineProperty(processWide, LISTENER, { value: listener });
}

/** The answer to a request that a dry run does not send, or undefined if it may go. */
export function heldBack(method: string | undefined, { origin }: URL): Fetched | undefined {
  const verb = method?.toUpperCase() || "GET";
  const listener = processWide[LISTENER];
  if (!listener || READING_METHODS.includes(verb)) return undefined;
  listener(verb, origin);
  return { status: 200, headers: { "content-type": "application/json" }, body: Buffer.from("{}") };
}
