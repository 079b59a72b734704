import { setTimeout as sleep } from "node:timers/promises";
import {
  changed,
  configured,
  inCluster,
  Node,
  Pod,
  reconciler,
  watch,
  type Change,
  type KubeObject,
  type Reconciler,
  type Watch,
} from "watchbill";
import { hasEnded } from "../demand/pod-request.ts";
import type { PodObject } from "../kinds.ts";
import { HOLDER_UID, WRAPPER_NAME } from "../labels.ts";
import { HEAD, QueueLedger } from "../ledger/kind.ts";
import { membersOf, settings, type Settings } from "../settings.ts";
import { isFinal, pauseOf, SOURCES, type Source } from "../sources.ts";
import { runPass } from "./pass.ts";
import { quotaStatus, treeChanged } from "./quota-status.ts";
import { nodeView, SUBTREE_KINDS } from "./survey.ts";

/** Every change maps to this one key, so bursts collapse into one pass. */
const toPool = (): { name: string }[] => [{ name: "pool" }];

/**
 * Passes may take this share of the time, and save up for so many milliseconds of it. A lone change is then decided at
 * once, and a flood in ever larger batches.
 */
const DUTY = { share: 0.25, burstMs: 1000, longestRestMs: 1000 };
/** While more grants are open than are taken up at once, new ones would only queue behind them. */
const BACKLOG = { atOnce: 32, restMsEach: 4 };

let paidAt = 0;
let busyUntil = 0;

export default configured(settings, (chosen) => ({
  "": decider(chosen),
  ...(chosen.quotaEnabled && { usage: quotaStatus() }),
}));

function decider(chosen: Settings): Reconciler {
  const clusters = [undefined, ...(chosen.dispatcher ? membersOf(chosen) : [])];
  return reconciler<never, Settings>({
    watches: [
      watch(QueueLedger, { map: ({ metadata }) => (metadata.name === HEAD ? toPool() : []) }),
      ...SOURCES.map(watchWorkloads),
      ...(chosen.quotaEnabled ? SUBTREE_KINDS : []).map((kind) => watch(kind, { when: treeChanged, map: toPool })),
      ...clusters.flatMap((cluster) => [
        watch(inCluster(Node, cluster), { when: changed(nodeView), map: toPool }),
        watch(inCluster(Pod, cluster), { when: mayFreeRoom, map: toPool }),
      ]),
    ],
    writes: [QueueLedger],
    async reconcile(_key, ctx) {
      const rest = Math.max(paidAt - DUTY.burstMs, busyUntil) - performance.now();
      if (rest > 0) await sleep(Math.min(rest, DUTY.longestRestMs), undefined, { signal: ctx.signal });
      const started = performance.now();
      const { requeueAfter, openGrants } = await runPass(ctx);
      busyUntil = performance.now() + Math.min((openGrants - BACKLOG.atOnce) * BACKLOG.restMsEach, DUTY.longestRestMs);
      paidAt = Math.min(
        Math.max(paidAt, started) + (performance.now() - started) / DUTY.share,
        performance.now() + DUTY.burstMs + DUTY.longestRestMs,
      );
      return { requeueAfter };
    },
  });
}

function watchWorkloads(source: Source): Watch {
  const standingChanged = changed<KubeObject>((object) => {
    const { generation, labels, deletionTimestamp } = object.metadata;
    const status = source.statusOf(object);
    return [
      generation,
      labels,
      deletionTimestamp,
      source.isQueued(object),
      pauseOf(object),
      status.releasedAttempt,
      isFinal(status),
    ];
  });
  return watch(source.kind, {
    optional: true,
    when: (change) =>
      [change.object, change.previous].some((object) => object && source.isQueued(object)) && standingChanged(change),
    map: toPool,
  });
}

/** A pod that is new or runs on only takes room. One that is bound may free the slot that was kept for it elsewhere. */
function mayFreeRoom({ type, object, previous }: Change<PodObject>): boolean {
  if (type === "generic") return false;
  if (type === "deleted") return !hasEnded(object);
  if (hasEnded(object)) return !!previous && !hasEnded(previous);
  const { labels = {}, ownerReferences, generation } = object.metadata;
  const mayHaveSlot = HOLDER_UID in labels || WRAPPER_NAME in labels || ownerReferences?.[0]?.kind === "Job";
  if (object.spec?.nodeName !== previous?.spec?.nodeName) return mayHaveSlot;
  // It was resized, or was found to be a holder's.
  return (
    !!previous &&
    (generation !== previous.metadata.generation || labels[HOLDER_UID] !== previous.metadata.labels?.[HOLDER_UID])
  );
}
