import { useEffect, useState } from "preact/hooks";
import { takeToken } from "./answers.ts";

export type Route =
  | { page: "overview" }
  | { page: "function"; service: string; name: string }
  /** `version` is the id of the chosen change, and `until` where the timeline ends. */
  | { page: "object"; id: string; version?: string; until?: string };

export function hrefOf(route: Route): string {
  if (route.page === "overview") return "#/";
  if (route.page === "function") return `#/function/${route.service}/${route.name}`;
  const { id, version, until } = route;
  const query = new URLSearchParams({ ...(version && { version }), ...(until && { until }) }).toString();
  return `#/object/${id}${query && "?"}${query}`;
}

function routeOf(hash: string): Route {
  const [path = "", search] = hash.split("?");
  const [, page, first = "", second = ""] = path.split("/");
  if (page === "function") return { page, service: first, name: second };
  if (page !== "object") return { page: "overview" };
  const query = new URLSearchParams(search);
  return { page, id: first, version: query.get("version") ?? undefined, until: query.get("until") ?? undefined };
}

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => (takeToken() ? location.reload() : setHash(location.hash));
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return routeOf(hash);
}

export function useTitle(title: string): void {
  useEffect(() => void (document.title = `${title} · Watchbill`), [title]);
}
