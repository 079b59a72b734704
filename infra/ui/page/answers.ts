import { useEffect, useState } from "preact/hooks";
import type { Answers } from "../questions.ts";

const TOKEN = "watchbill-token";

export type Overview = Answers["overview"];

/** While a question cannot be answered, `data` stays what it last was. */
export interface Asked<Data> {
  data?: Data;
  error?: string;
  locked?: boolean;
}

/** Moves a token out of the address, where it would be copied and bookmarked along with it. */
export function takeToken(): boolean {
  const token = /^#token=(.+)$/.exec(location.hash)?.[1];
  if (!token) return false;
  // Unlike a cookie, this is not shared with other ports of the same host.
  localStorage.setItem(TOKEN, new URLSearchParams(`token=${token.replaceAll("+", "%2B")}`).get("token") ?? "");
  history.replaceState(null, "", "#/");
  return true;
}

/** Asks the server, again and again if `everyMs` is given, for as long as the page is in view. */
export function useAnswer<Name extends keyof Answers>(
  name: Name,
  query: Record<string, string> | undefined,
  { everyMs, afterMs = 0 }: { everyMs?: number; afterMs?: number } = {},
): Asked<Answers[Name]> {
  const url = query && `api/${name}?${new URLSearchParams(query).toString()}`;
  const [state, setState] = useState<Asked<Answers[Name]> & { url?: string }>({});

  useEffect(() => {
    if (!url) return;
    const leaving = new AbortController();
    const ask = async (isFirst: boolean): Promise<void> => {
      const news = isFirst || !document.hidden ? await fetchAnswer<Answers[Name]>(url, leaving.signal) : undefined;
      if (leaving.signal.aborted) return;
      if (news) setState((last) => ({ url, data: last.url === url ? last.data : undefined, ...news }));
      if (everyMs) timer = window.setTimeout(() => void ask(false), everyMs);
    };
    let timer = window.setTimeout(() => void ask(true), afterMs);
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [url]);

  return state.url === url ? state : {};
}

async function fetchAnswer<Data>(url: string, signal: AbortSignal): Promise<Asked<Data>> {
  try {
    const headers = { authorization: `Bearer ${localStorage.getItem(TOKEN) ?? ""}` };
    const response = await fetch(url, { headers, signal });
    const body: unknown = await response.json();
    if (response.ok) return { data: body as Data };
    return { error: (body as { error: string }).error, locked: response.status === 401 };
  } catch {
    return { error: "the server does not answer" };
  }
}
