import { LRUCache } from "lru-cache";
import { isApiError } from "../../shared/index.ts";
import type { ApiClient, ApiRequest } from "../kube/client.ts";
import { addressOf, type Address } from "../kube/address.ts";

/** These only ask a question. */
const ACCESS_REVIEW = /^\/apis\/authorization\.k8s\.io\/v1\/(self)?subjectaccessreviews$/;

/** The request was kept in this process, since nothing assures that the server would store none of it. */
export class NotSentError extends Error {}

/** Why each API version cannot be trusted with a dry run, or "" if it can. */
const doubts = new LRUCache<string, string>({ max: 1000, ttl: 60_000 });

/** Turns any request into one that changes nothing, or throws NotSentError. */
export async function guard(api: ApiClient, request: ApiRequest): Promise<ApiRequest> {
  const { method = "GET", path } = request;
  if (method === "GET") return request;
  const address = addressOf(path);
  // Subresources such as exec and proxy know no dry run.
  if (!address) throw new NotSentError(`${method} ${path} has no dry run`);
  const doubt = ACCESS_REVIEW.test(path) ? "" : await doubtAbout(api, address, request.signal);
  if (doubt) throw new NotSentError(doubt);
  // The server ignores the query of a DELETE that has a body.
  const body =
    method === "DELETE"
      ? JSON.stringify({ ...(JSON.parse(request.body ?? "{}") as object), dryRun: ["All"] })
      : request.body;
  // By its manager, a Watchbill webhook knows to record no verdict.
  const fieldManager = method === "DELETE" ? undefined : (request.query?.fieldManager ?? "watchbill/dry-run");
  return { ...request, body, query: { ...request.query, fieldManager, dryRun: "All" } };
}

/** An aggregated API is another program behind the same address, and some of those ignore `dryRun`. */
async function doubtAbout(api: ApiClient, { group, version }: Address, signal?: AbortSignal): Promise<string> {
  // Only Kubernetes' own groups have no dot.
  if (!group.includes(".")) return "";
  const name = `${version}.${group}`;
  const id = `${api.server.href} ${name}`;
  const doubt =
    doubts.get(id) ??
    (await api
      .json<{ spec: { service?: object } }>({ path: `/apis/apiregistration.k8s.io/v1/apiservices/${name}`, signal })
      .then(
        ({ spec }) => (spec.service ? `${name} is an aggregated API, which may ignore a dry run` : ""),
        (error: unknown) => {
          if (isApiError(error, 403, 404)) return `cannot get the APIService ${name}, to see that it heeds a dry run`;
          throw error;
        },
      ));
  if (!doubts.has(id)) doubts.set(id, doubt);
  return doubt;
}
