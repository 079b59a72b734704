import { ApiError, compileSelector, formatKind, metadataOf, type Kind } from "../../shared/index.ts";
import type { JsonObject } from "../host/json.ts";
import type { WriteRecord } from "../host/protocol.ts";
import { ApiClient, type ApiRequest } from "../kube/client.ts";
import { watchId, withKey } from "../nats/subjects.ts";
import type { CapturedWrites } from "./captured-writes.ts";
import type { Doubts } from "./doubts.ts";
import type { RecordedState } from "./recorded-state.ts";

/** In a replay a kind stands in for its own plural, since that of a kind that is not cached is on no record. */
const PATH =
  /^\/apis?\/(?<apiVersion>.+?)(?:\/namespaces\/(?<namespace>[^/]+))?\/(?<kind>[^/]+):(?:\/(?<name>[^/]+)(?:\/status)?)?$/;

export function pluralInReplay(kind: string): string {
  return `${kind}:`;
}

/** Stands where the API server would, and answers from the record. It has no connection. */
export class RecordedApi extends ApiClient {
  constructor(
    /** The function's kinds, by `formatKind`. */
    private readonly kinds: ReadonlyMap<string, Kind>,
    private readonly state: RecordedState,
    private readonly writes: CapturedWrites,
    private readonly doubts: Doubts,
  ) {
    const credentials = (): never => doubts.refuse("unrecorded", "a stream from the API server");
    super({ server: "https://replay.invalid", credentials });
  }

  override async json<T>(request: ApiRequest): Promise<T> {
    await request.permit?.();
    return (await this.#answer(request)) as T;
  }

  async #answer(request: ApiRequest): Promise<unknown> {
    const { method = "GET", path, query } = request;
    const { apiVersion, kind: kindName, namespace, name } = PATH.exec(path)?.groups ?? {};
    if (!apiVersion || !kindName) {
      // `ctx.event`. Runs do not record their Events, so there is nothing to compare them with.
      if (!/^\/api\/v1\/namespaces\/[^/]+\/events\b/.test(path)) this.doubts.refuse("unrecorded", `${method} ${path}`);
      if (method === "GET") throw notFound("Event", "");
      return {};
    }
    const declared = this.kinds.get(formatKind({ apiVersion, kind: kindName }));
    const kind = declared ?? metadataOf({ apiVersion, kind: kindName, projection: "whole", secret: [] });
    const within = namespace && decodeURIComponent(namespace);

    if (method === "GET" && !name) {
      const matches = compileSelector(query?.labelSelector ?? "");
      const items = (await this.state.list(kind, true)).filter(
        ({ metadata }) => (!within || metadata.namespace === within) && matches(metadata.labels),
      );
      if (items[0]) this.#checkLive(declared, items[0]);
      return { items: structuredClone(items), metadata: {} };
    }

    const { preconditions: _, ...body } = JSON.parse(request.body ?? "{}") as JsonObject;
    const { uid, resourceVersion: _version, ...metadata } = (body.metadata ?? {}) as JsonObject;
    const key = { ...(within && { namespace: within }), name: name ? decodeURIComponent(name) : String(metadata.name) };
    const id = withKey(watchId(kind), key);
    if (method !== "GET") {
      const verb = verbOf(request, uid !== undefined);
      return this.writes.answer({ verb, kind, id, key, body: { ...body, metadata } });
    }
    const object = await this.state.read(kind, id, !!declared);
    if (!object) throw notFound(kind.kind, key.name);
    this.#checkLive(declared, object);
    return object;
  }

  #checkLive(kind: Kind | undefined, object: object): void {
    if (!kind) return;
    if (kind.secret.length > 0) {
      this.doubts.add("redacted", `the secret fields of ${formatKind(kind)} are not recorded`);
    } else if (kind.projection === "metadata" && Object.keys(object).length <= 3) {
      this.doubts.add("live-read", `only the metadata of ${formatKind(kind)} is recorded`);
    }
  }
}

function verbOf({ method, query }: ApiRequest, namesUid: boolean): WriteRecord["verb"] {
  if (method === "DELETE") return "delete";
  if (method === "POST") return "create";
  if (query?.force) return namesUid ? "apply" : "create";
  return query?.fieldManager?.endsWith("/status") ? "status" : "patch";
}

function notFound(kind: string, name: string): ApiError {
  return new ApiError(404, "NotFound", `${kind} "${name}" not found`);
}
