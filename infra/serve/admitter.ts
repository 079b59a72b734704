import { messageOf, type ObjectSource } from "../../shared/index.ts";
import { judge, type Admitter } from "../admission/judge.ts";
import { planOf } from "../admission/plan.ts";
import { forRecord } from "../admission/recorded-verdict.ts";
import { RequestMask } from "../admission/request-mask.ts";
import {
  ADMISSION,
  PLAN,
  type AdmissionCall,
  type AdmissionReply,
  type Call,
  type PlanCall,
  type PlanReply,
} from "../calls/protocol.ts";
import { CacheViews, type CacheStore } from "../reading/cache-views.ts";
import type { Checkpoint } from "../state/checkpoint.ts";
import { CacheClient, feedFrom } from "./cache-client.ts";
import type { Home, Hosted, Operation } from "./hosted.ts";

/** The cache as the webhook that called last has described it. */
class CallersCache extends CacheViews {
  store: CacheStore | undefined;
  protected readonly source: ObjectSource = feedFrom(() => this.#access);
  #access: PlanCall["cache"] | undefined;

  follow(access: PlanCall["cache"]): void {
    this.#access = access;
    this.store = new CacheClient(access);
    this.secrets = access.secrets;
  }

  protected working(watchId: string): Checkpoint | undefined {
    return this.#access?.watches[watchId];
  }
}

/** It has no version to match: while an upgrade rolls, a verdict from either version is better than none. */
export function hostAdmitter(fn: Admitter, { service, inquirer, telemetry }: Home): Hosted {
  const cache = new CallersCache(telemetry.log);
  const court = { service, inquirer, telemetry, cache };

  function follow({ cache: access }: PlanCall): void {
    cache.follow(access);
    // A webhook that has just started names nothing yet, which is no reason to drop what took long to build.
    if (Object.keys(access.watches).length > 0) cache.keep(Object.keys(access.watches), access.indexes);
  }

  async function plan(call: PlanCall & Call, { signal }: AbortController): Promise<PlanReply | { error: string }> {
    follow(call);
    try {
      const made = await planOf(court, fn, signal, call.timeoutMs);
      cache.warm(made.indexes);
      return made;
    } catch (error) {
      return { error: messageOf(error) };
    }
  }

  async function admit(call: AdmissionCall & Call): Promise<AdmissionReply> {
    follow(call);
    const mask = new RequestMask();
    const verdict = await judge(court, fn, call.review, { failOpen: call.failOpen, timeoutMs: call.timeoutMs, mask });
    return { verdict, record: forRecord(verdict, mask) };
  }

  return {
    operations: new Map<string, Operation>([
      [PLAN, plan],
      [ADMISSION, admit],
    ]),
    close: async () => cache.keep([], []),
  };
}
