import { command, Job, KindUnavailableError, type Kind } from "watchbill";
import { decide, priorityAt } from "./decision/decide.ts";
import { explain } from "./decision/obstacle.ts";
import type { Snapshot, Workload } from "./decision/snapshot.ts";
import { formatAmounts, listAmounts } from "./demand/amounts.ts";
import { QueueLedger } from "./ledger/kind.ts";
import { readLedger } from "./ledger/ledger.ts";
import { settle } from "./queue/holders.ts";
import { survey } from "./queue/survey.ts";
import { settings } from "./settings.ts";
import { QUEUED_JOBS, SOURCES } from "./sources.ts";

/** Makes the decider's decision again, on the cluster as it is now, and writes nothing. */
export default command({
  settings,

  async run({ namespace: only }, ctx) {
    const errors = new Set<string>();
    const { contents } = await readLedger((name) => ctx.get(QueueLedger, { name }));
    const seen = await survey(async (kind, namespace) => {
      try {
        return await ctx.list(kind, { namespace, selector: (kind as Kind) === Job ? QUEUED_JOBS : undefined });
      } catch (error) {
        if (!kind.cluster) throw error;
        errors.add(`member ${kind.cluster.name}: ${(error as Error).message}`);
        throw new KindUnavailableError();
      }
    }, ctx.settings);
    const now = Date.now();
    const entries = settle(contents?.entries ?? [], seen, now, { rebuilding: !contents });
    const snapshot: Snapshot = {
      ...seen,
      now,
      policy: ctx.settings,
      entries,
      head: contents?.line,
      mostGrants: Infinity,
    };
    const decision = decide(snapshot);

    const holders = new Set(entries.flatMap(({ uid, awaits }) => (awaits ? [] : uid)));
    const starting = decision.entries.flatMap(({ uid, awaits }) =>
      awaits || holders.has(uid) ? [] : (seen.workloads.get(uid) ?? []),
    );
    const lines: { workload: Workload; position?: number; reason: string }[] = [
      ...starting.map((workload) => ({ workload, reason: "it fits, and is about to start" })),
      ...decision.waits.map(({ workload, obstacle, holdsLine }, position) => ({
        workload,
        position: position + 1,
        reason: explain(obstacle) + (holdsLine ? "; room is kept for it" : ""),
      })),
    ].filter(({ workload }) => !only || workload.namespace === only);

    const described = lines.map(({ workload, position, reason }) => {
      const { apiVersion, kind } = SOURCES.find(({ id }) => id === workload.source)?.kind ?? {};
      const { namespace, name, ask, createdAt } = workload;
      const priority = Math.round(priorityAt(snapshot, workload) * 100) / 100;
      const waitedSeconds = Math.max(0, Math.floor((now - createdAt) / 1000));
      return {
        data: {
          position,
          apiVersion,
          kind,
          namespace,
          name,
          priority,
          demand: formatAmounts(ask.demand),
          waitedSeconds,
          reason,
        },
        row: [
          position ?? "-",
          namespace,
          `${kind}/${name}`,
          priority,
          listAmounts(ask.demand) || "none",
          age(waitedSeconds),
          reason,
        ],
      };
    });
    return {
      data: described.map(({ data }) => data),
      tables: [
        {
          headings: ["POSITION", "NAMESPACE", "NAME", "PRIORITY", "DEMAND", "AGE", "REASON"],
          rows: described.map(({ row }) => row),
        },
      ],
      ifEmpty: "Nothing is waiting.",
      errors: [...errors],
    };
  },
});

function age(seconds: number): string {
  const [size, unit] = (
    [
      [86_400, "d"],
      [3600, "h"],
      [60, "m"],
    ] as const
  ).find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)}${unit}`;
}
