import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { get } from "node:https";

/** Every answer of a replica that is not leaving has this header, so a probe needs no credentials. */
export const VERSION_HEADER = "watchbill-version";
const MOST_TRIES = 24;

/**
 * A version of the service that answers at a webhook's URL, or undefined if none is serving there. Several replicas
 * may share the URL, so it asks again until it meets the `wanted` one.
 */
export async function probe(
  origin: string,
  bundle: string,
  wanted: string,
  withinMs: number,
): Promise<string | undefined> {
  const signal = AbortSignal.timeout(withinMs);
  let found: string | undefined;
  for (let tries = 0; tries < MOST_TRIES && found !== wanted && !signal.aborted; tries++) {
    found = (await ask(origin, bundle, signal).catch(() => undefined)) ?? found;
  }
  return found;
}

async function ask(origin: string, ca: string, signal: AbortSignal): Promise<string | undefined> {
  // A new connection each time, so that a load balancer may pick another replica.
  const request = get(origin, { ca, agent: false, signal }).on("error", () => {});
  const [response] = (await once(request, "response")) as [IncomingMessage];
  response.destroy();
  return response.headers[VERSION_HEADER]?.toString();
}
