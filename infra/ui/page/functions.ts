import type { ServiceStatus } from "../../status/status.ts";
import type { FunctionActivity } from "../activity.ts";
import type { Overview } from "./answers.ts";

/** All that is known of one function. An admission function has no queue. */
export interface FunctionView extends FunctionActivity {
  queue?: ServiceStatus["functions"][number];
  failingObjects: Overview["failingObjects"];
  replicas: number;
  /** Within the last minute. */
  calls: number;
  failed: number;
}

export function functionsOf({ status, functions: active, bucketMs, failingObjects }: Overview): FunctionView[] {
  const idle = Array.from({ length: active[0]?.buckets.length ?? 60 }, () => ({ calls: 0, failed: 0 }));
  const reconcilers = status.services.flatMap(({ name: service, replicas, functions }) =>
    functions.map((queue) => {
      const activity = active.find((each) => each.service === service && each.function === queue.name);
      const known = activity ?? { service, function: queue.name, admits: false, buckets: idle, runs: [] };
      return { ...known, queue, replicas: replicas.length };
    }),
  );
  const admitters = active
    .filter(({ admits }) => admits)
    .map((each) => {
      const webhook = status.webhooks.find(({ service }) => service === each.service);
      return { ...each, replicas: webhook?.replicas.length ?? 0 };
    });
  return [...reconcilers, ...admitters].map((view) => {
    const lastMinute = view.buckets.slice(-60_000 / bucketMs);
    const total = (of: "calls" | "failed"): number => lastMinute.reduce((sum, bucket) => sum + bucket[of], 0);
    return { ...view, failingObjects, calls: total("calls"), failed: total("failed") };
  });
}
