import { applySecret, fromSecret, unexpanded, type Context, type EnvVar } from "watchbill";
import { PART_OF_OPNI } from "../../children.ts";

/** A URL as a pod gets it. */
export interface Endpoint {
  value: string | EnvVar["valueFrom"];
  /** Without credentials. */
  shown: string;
  restartOn?: string;
}

/** Why a text is no usable URL, if so. It does not repeat the text, which may hold a password. */
export function urlFault(text: string, field: string): string | undefined {
  return URL.canParse(text) && /^https?:\/\/\S+$/i.test(text) ? undefined : `${field} must be an http or https URL`;
}

export function mayHoldCredentials(url: string): boolean {
  const { username, password, search, hash } = new URL(url);
  return !!(username || password || search || hash);
}

/** Workloads are cached, so a URL that may hold credentials reaches its pod through a Secret of this name. */
export async function throughSecret(ctx: Context, name: string, url: string): Promise<Omit<Endpoint, "shown">> {
  const restartOn = await applySecret(ctx, { name, labels: PART_OF_OPNI }, { url });
  return { value: fromSecret(name, "url"), restartOn };
}

/** A server's address, which needs the Secret only if it has a user, a query or a fragment. */
export async function endpointOf(ctx: Context, url: string, secret: string): Promise<Endpoint> {
  if (!mayHoldCredentials(url)) return { value: unexpanded(url), shown: url };
  const { origin, pathname } = new URL(url);
  return { ...(await throughSecret(ctx, secret, url)), shown: origin + pathname };
}
