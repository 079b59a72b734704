export interface Health {
  /** Undefined if the process did not answer. */
  code?: number;
  readyz: string;
  metrics: string;
}

async function read(url: string, patienceMs: number) {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(patienceMs) });
    return { code: response.status, text: await response.text() };
  } catch {
    return { text: "" };
  }
}

export const readReadiness = (url: string, patienceMs = 5000) => read(`${url}/readyz`, patienceMs);

export async function readHealth(url: string): Promise<Health> {
  const { code, text } = await readReadiness(url);
  return { code, readyz: text, metrics: (await read(`${url}/metrics`, 5000)).text };
}

/** G8. Where a loop that has stopped, and whose name starts with this, does not show. */
export function hiddenIn({ code, readyz, metrics }: Health, loop: string): string[] {
  const isShown = {
    "/readyz": code === 503 && readyz.includes(`[-]${loop}`),
    "/metrics": new RegExp(`^watchbill_healthy{check="${loop}[^"]*"} 0$`, "m").test(metrics),
  };
  return Object.entries(isShown).flatMap(([place, shown]) => (shown ? [] : place));
}
