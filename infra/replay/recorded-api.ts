import { compileSelector, formatKind, type Kind } from "../../shared/index.ts";
import type { JsonObject } from "../host/json.ts";
import { notFound } from "../host/stand-in.ts";
import { writeOf } from "../host/write-request.ts";
import { addressOf } from "../kube/address.ts";
import { ApiClient, type ApiRequest } from "../kube/client.ts";
import { watchId, withKey } from "../nats/subjects.ts";
import type { CapturedWrites } from "./captured-writes.ts";
import type { Doubts } from "./doubts.ts";
import type { RecordedState } from "./recorded-state.ts";

/** Stands where the API server would, and answers from the record. It has no connection. */
export class RecordedApi extends ApiClient {
  readonly #served = new Map<string, { kind: Kind; whole: boolean }>();

  constructor(
    private readonly state: RecordedState,
    private readonly writes: CapturedWrites,
    private readonly doubts: Doubts,
  ) {
    const credentials = (): never => doubts.refuse("unrecorded", "a stream from the API server");
    super({ server: "https://replay.invalid", credentials });
  }

  /** Gives the plural for a kind's paths, since the real one may be on no record. `whole`: reads want all of an object. */
  serve(kind: Kind, whole: boolean): string {
    const plural = `${watchId(kind)}:`;
    this.#served.set(plural, { kind, whole });
    return plural;
  }

  override async json<T>(request: ApiRequest): Promise<T> {
    await request.permit?.();
    return (await this.#answer(request)) as T;
  }

  async #answer(request: ApiRequest): Promise<unknown> {
    const { method = "GET", path, query } = request;
    const { plural = "", namespace, name } = addressOf(path) ?? {};
    const served = this.#served.get(plural);
    if (!served) {
      // `ctx.event`. Runs do not record their Events, so there is nothing to compare them with.
      if (!/^\/api\/v1\/namespaces\/[^/]+\/events\b/.test(path)) this.doubts.refuse("unrecorded", `${method} ${path}`);
      if (method === "GET") throw notFound("Event", name);
      return {};
    }
    const { kind, whole } = served;

    if (method === "GET" && !name) {
      const matches = compileSelector(query?.labelSelector ?? "");
      const items = (await this.state.list(kind, true)).filter(
        ({ metadata }) => (!namespace || metadata.namespace === namespace) && matches(metadata.labels),
      );
      if (items[0] && whole) this.#checkLive(kind, items[0]);
      return { items: structuredClone(items), metadata: {} };
    }

    const { verb, body } = writeOf(request);
    const metadata = (body.metadata ?? {}) as JsonObject;
    const key = { ...(namespace && { namespace }), name: name ?? String(metadata.name) };
    const id = withKey(watchId(kind), key);
    if (method !== "GET") return this.writes.answer({ verb, kind, id, key, body });
    const object = await this.state.read(kind, id, whole);
    if (!object) throw notFound(kind.kind, key.name);
    if (whole) this.#checkLive(kind, object);
    return object;
  }

  #checkLive(kind: Kind, object: object): void {
    if (kind.secret.length > 0) {
      this.doubts.add("redacted", `the secret fields of ${formatKind(kind)} are not recorded`);
    } else if (kind.projection === "metadata" && Object.keys(object).length <= 3) {
      this.doubts.add("live-read", `only the metadata of ${formatKind(kind)} is recorded`);
    }
  }
}
