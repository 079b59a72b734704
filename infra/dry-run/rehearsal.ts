import { AsyncLocalStorage } from "node:async_hooks";
import { holdBackRequests } from "../../shared/http/dry-run.ts";
import type { Key } from "../../shared/index.ts";
import { keyId } from "../dispatcher/work.ts";
import type { Host, Supervision } from "../host/scope.ts";
import { run } from "../host/run.ts";
import { interceptRequests, type ApiClient, type ApiRequest } from "../kube/client.ts";
import { Mask } from "../secrets/mask.ts";
import { findingOf, type Finding, type SecretFields } from "./findings.ts";
import { guard } from "./guard.ts";
import { Overlay, type HeldWrite } from "./overlay.ts";
import type { News, Tally } from "./tally.ts";

/** A key that differs runs once more, since a predicate may hide that the real operator has caught up. */
const SECOND_LOOK_MS = 5000;
const PASSING_CONFLICTS = 10;
const LONGEST_PAUSE_MS = 300_000;

/** What one run has held back. */
class Rehearsal {
  readonly writes: (HeldWrite & { api: ApiClient })[] = [];
  readonly requests: Finding[] = [];
  readonly #overlays = new Map<ApiClient, Overlay>();
  /** Secret data reaches a run only through the API server. */
  readonly #replies: object[] = [];

  constructor(readonly signal: AbortSignal) {}

  answer(api: ApiClient, request: ApiRequest, send: (request: ApiRequest) => Promise<string>): Promise<string> {
    const sendAndKeep = async (outgoing: ApiRequest): Promise<string> => {
      const text = await send(outgoing);
      this.#replies.push(api.parse(text));
      return text;
    };
    const overlay =
      this.#overlays.get(api) ??
      new Overlay(api.server.href, sendAndKeep, (write) => this.writes.push({ ...write, api }));
    this.#overlays.set(api, overlay);
    return overlay.answer(request);
  }

  findings(home: ApiClient, mark: string, secrets: SecretFields): Finding[] {
    if (this.writes.length === 0) return [...this.requests];
    const mask = new Mask();
    const versions = this.writes.flatMap(({ before, after }) => [before ?? {}, after ?? {}]);
    for (const reply of [...versions, ...this.#replies]) mask.learn(secrets.valuesIn(reply));
    const written = this.writes.flatMap(
      (write) =>
        findingOf(write, { mark, secrets, mask, server: write.api === home ? undefined : write.api.server.host }) ?? [],
    );
    return [...written, ...this.requests];
  }
}

const current = new AsyncLocalStorage<Rehearsal>();

/** From now on this process changes nothing, in any cluster or through the HTTP helpers. Call it before loading functions. */
export function holdBackWrites(): void {
  interceptRequests({
    guard,
    answer(api, request, send) {
      const rehearsal = current.getStore();
      // A loop that a run has started, such as an informer, inherits its context but not its signal.
      return rehearsal && request.signal === rehearsal.signal ? rehearsal.answer(api, request, send) : send(request);
    },
  });
  holdBackRequests((method, origin) => current.getStore()?.requests.push({ type: "request", method, origin }));
}

export interface RehearsalOptions {
  secrets: SecretFields;
  tally: Tally;
  report(this: void, fn: string, key: Key, news: News[]): void;
}

/** A way to run functions that reports their writes, and tells the dispatcher of none: their events will never come. */
export function rehearser({ secrets, tally, report }: RehearsalOptions): typeof run {
  const secondLooks = new Map<string, number>();
  const conflicted = new Map<string, number>();
  return async (fn, request, host, supervision) => {
    const id = keyId(fn.name, request.key);
    const rehearsal = new Rehearsal(supervision.controller.signal);
    // Each run would repeat its lines.
    const log = host.log.isLevelEnabled("debug") ? host.log : host.log.child({}, { level: "silent" });
    const dryHost: Host = { ...host, log, dryRun: true };
    const onWrite: Supervision["onWrite"] = (_, versions) => versions && secrets.add(versions.kind);
    const result = await current.run(rehearsal, () => run(fn, request, dryHost, { ...supervision, onWrite }));
    const { outcome, error, reads } = result;
    const wasInterrupted = outcome === "error" && error === (rehearsal.signal.reason as Error).message;
    // A conflict is most often the real operator's doing, and the retry gets past it.
    const conflicts = outcome === "conflict" ? (conflicted.get(id) ?? 0) + 1 : 0;
    if (conflicts > 0) conflicted.set(id, conflicts);
    else conflicted.delete(id);
    if (wasInterrupted || (conflicts > 0 && conflicts < PASSING_CONFLICTS)) return { ...result, writes: [] };

    const findings = rehearsal.findings(host.api, fn.mark, secrets);
    if (error) findings.push({ type: "failure", error });
    const { news, repeats } = tally.note(fn.name, request.key, reads, findings);
    if (outcome === "gone" && findings.length === 0) tally.forget(fn.name, request.key);
    if (news.length > 0) report(fn.name, request.key, news);

    const hasWritten = rehearsal.writes.length + rehearsal.requests.length > 0;
    // The function may be asking to go on from writes that it will never find.
    const least = hasWritten ? Math.min(SECOND_LOOK_MS * 2 ** repeats, LONGEST_PAUSE_MS) : 0;
    const asked = Math.max(result.requeueAfter ?? Infinity, least);
    const now = Date.now();
    const lookAt = secondLooks.get(id) ?? (news.length > 0 ? now + SECOND_LOOK_MS : now);
    const looksAgain = findings.length > 0 && lookAt > now;
    if (looksAgain) secondLooks.set(id, lookAt);
    else secondLooks.delete(id);
    const delay = looksAgain ? Math.min(asked, lookAt - now) : asked;
    return { ...result, requeueAfter: delay < Infinity ? delay : undefined, writes: [] };
  };
}
