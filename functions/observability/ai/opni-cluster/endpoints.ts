import { applySecret, fromSecret, TerminalError, unexpanded, type Context, type EnvVar } from "watchbill";
import { PART_OF_OPNI } from "../../children.ts";

/** A URL as a pod gets it. */
export interface Endpoint {
  value: string | EnvVar["valueFrom"];
  /** Without credentials. */
  shown: string;
  restartOn?: string;
}

/** The error does not repeat the text, which may hold a password. */
export function httpUrl(text: string, field: string): URL {
  const url = URL.canParse(text) && /^https?:\/\/\S+$/i.test(text) ? new URL(text) : undefined;
  if (!url) throw new TerminalError(`${field} must be an http or https URL`);
  return url;
}

/** Workloads are cached, so a URL that may hold credentials reaches its pod through a Secret of this name. */
export async function throughSecret(ctx: Context, name: string, url: string): Promise<Omit<Endpoint, "shown">> {
  const restartOn = await applySecret(ctx, { name, labels: PART_OF_OPNI }, { url });
  return { value: fromSecret(name, "url"), restartOn };
}

/** A server's address, which needs the Secret only if it has a user, a query or a fragment. */
export async function endpointOf(ctx: Context, text: string, field: string, secret: string): Promise<Endpoint> {
  const { username, password, search, hash, origin, pathname } = httpUrl(text, field);
  if (!(username || password || search || hash)) return { value: unexpanded(text), shown: text };
  return { ...(await throughSecret(ctx, secret, text)), shown: origin + pathname };
}
