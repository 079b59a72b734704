import { get } from "node:https";
import { text } from "node:stream/consumers";
import type { IncomingMessage } from "node:http";

const PROBE_WITHIN_MS = 1000;

/** The version of the service that answers at a webhook's URL, or undefined if none is serving there. */
export async function probe(origin: string, bundle: string): Promise<string | undefined> {
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      // A new connection each time, so that a load balancer may pick another replica.
      get(`${origin}/healthz`, { ca: bundle, agent: false, signal: AbortSignal.timeout(PROBE_WITHIN_MS) }, resolve).on(
        "error",
        reject,
      );
    });
    const version = await text(response);
    return response.statusCode === 200 ? version : undefined;
  } catch {
    return undefined;
  }
}
