import { formatKey, messageOf, type Kind } from "../../shared/index.ts";
import { failedVerdict, type Admitter } from "../admission/judge.ts";
import { forRecord } from "../admission/recorded-verdict.ts";
import type { Review } from "../admission/review.ts";
import { createController } from "../loops/waiting.ts";
import { watchId } from "../nats/subjects.ts";
import { indexId } from "../reading/cache-views.ts";
import type { WarmCache } from "../reading/warm-cache.ts";
import { Mask } from "../secrets/mask.ts";
import type { Logger } from "../telemetry/telemetry.ts";
import type { CacheServer } from "./cache-server.ts";
import {
  ADMISSION,
  forCall,
  PLAN,
  type AdmissionCall,
  type AdmissionReply,
  type PlanCall,
  type PlanReply,
} from "./protocol.ts";
import type { RemoteFunction } from "./remote-function.ts";

/** The webhook keeps at least a quarter of a second in hand, and half of that may go to a late reply. */
const REPLY_MARGIN_MS = 125;
/** In place of the process's signal: a webhook that is leaving still answers the calls that reach it. */
const NEVER = createController().signal;

/** An admission function in a `serve` process. It may read from the cache what its last plan names. */
export class RemoteAdmitter {
  readonly #door: ReturnType<CacheServer["grant"]>;
  #kinds = new Map<string, Kind>();
  #indexes: string[] = [];

  constructor(
    private readonly fn: Admitter,
    private readonly remote: RemoteFunction,
    server: CacheServer,
    private readonly cache: WarmCache,
    private readonly log: Logger,
  ) {
    this.#door = server.grant(fn.name, {
      kindOf: (id) => this.#kinds.get(id),
      namespaces: cache.service.namespaces,
      store: () => cache.store,
    });
  }

  async plan(signal: AbortSignal): Promise<PlanReply> {
    const options = { deadline: Date.now() + this.fn.timeoutMs, signal };
    const reply = await this.remote.insist<PlanReply | { error: string }>(PLAN, this.#access(), options);
    if ("error" in reply) throw new Error(reply.error);
    // Where the declaration is fixed, the function's process has no say in what it is sent and may read.
    const plan = this.fn.definition.plan ? reply : this.fn.definition;
    const kinds = [...plan.reads, ...plan.indexes.map(({ kind }) => kind)];
    this.#kinds = new Map(kinds.map((kind) => [watchId(kind), kind]));
    this.#indexes = plan.indexes.map(indexId);
    return plan;
  }

  /** It never throws: a function that cannot be reached in time is one that could not judge. */
  async judge(review: Review, failOpen: boolean, timeoutMs: number): Promise<AdmissionReply> {
    const call: AdmissionCall = { ...this.#access(), review, failOpen };
    const options = { deadline: Date.now() + timeoutMs, marginMs: REPLY_MARGIN_MS, signal: NEVER };
    try {
      return await this.remote.insist<AdmissionReply>(ADMISSION, call, options);
    } catch (error) {
      const verdict = failedVerdict(this.fn, messageOf(error), failOpen);
      const identity = { function: this.fn.name, key: formatKey(review.key), run: review.uid };
      this.log.error({ ...identity, error: verdict.message }, "admission failed");
      return { verdict, record: forRecord(verdict, new Mask()) };
    }
  }

  #access(): PlanCall {
    const watches: PlanCall["cache"]["watches"] = {};
    for (const [id, kind] of this.#kinds) watches[id] = forCall(this.cache.checkpoint(kind));
    return { cache: { ...this.#door, watches, secrets: this.cache.secrets, indexes: this.#indexes } };
  }
}
