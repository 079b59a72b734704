import { HttpError, type JsonApi } from "watchbill";

const ATTEMPTS = 3;

/** Whether the server's answer has all that we send. It adds defaults, ids and times of its own. */
export function covers(actual: unknown, wanted: unknown): boolean {
  if (typeof wanted !== "object" || wanted === null) return wanted === undefined || actual === wanted;
  if (typeof actual !== "object" || actual === null) return false;
  if (Array.isArray(wanted) && (actual as unknown[]).length !== wanted.length) return false;
  return Object.entries(wanted).every(([name, value]) => covers((actual as Record<string, unknown>)[name], value));
}

/** A write whose refusal names the server's reason. The HttpError is its `cause`. */
export async function write<Reply>(api: JsonApi, method: string, path: string, json?: unknown): Promise<Reply> {
  try {
    return await api.send<Reply>(method, path, json);
  } catch (error) {
    const reason = error instanceof HttpError && reasonIn(error.body);
    throw reason ? new Error(`${error.message}: ${reason}`, { cause: error }) : error;
  }
}

/** Starts a change over if the server answers that another one came between. */
export async function retryingConflicts(change: () => Promise<void>): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await change();
    } catch (error) {
      if (refusalOf(error)?.status !== 409 || attempt === ATTEMPTS) throw error;
    }
  }
}

export function refusalOf(error: unknown): HttpError | undefined {
  return [error, (error as Error).cause].find((candidate) => candidate instanceof HttpError);
}

/** The security plugin and the core each have their own shape of error. */
function reasonIn(body: string): string | undefined {
  try {
    const parsed = JSON.parse(body) as { reason?: string; message?: string; error?: { reason?: string } };
    return parsed.reason ?? parsed.message ?? parsed.error?.reason;
  } catch {
    return undefined;
  }
}
