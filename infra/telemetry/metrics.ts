import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Health } from "./health.ts";

export interface Metrics {
  registry: Registry;
  events: Counter<"kind" | "type">;
  lists: Counter<"kind">;
  lastContact: Gauge<"kind">;
  enqueueErrors: Counter<"function">;
  runs: Counter<"function" | "outcome">;
  runSeconds: Histogram<"function">;
  /** Asked at each scrape. */
  countKeys?: () => { function: string; state: string; count: number }[];
  countPauses?: () => { function: string; scope: string; count: number }[];
  apiRequests: Counter<"method" | "code">;
  verdicts: Counter<"function" | "outcome">;
  verdictSeconds: Histogram<"function">;
  sinkAttempts: Counter<"sink" | "outcome">;
  sinkFailing: Gauge<"sink" | "kind">;
  sinkDeadLetters: Counter<"sink" | "to">;
  sinkStoredLetters: Gauge<"sink">;
  sinkGaps: Counter<"sink">;
  historyGaps: Counter;
  interruptions: Counter<"check">;
}

export function createMetrics(health: Health): Metrics {
  const registry = new Registry();
  const named = <Label extends string>(
    name: string,
    help: string,
    ...labelNames: Label[]
  ): { name: string; help: string; labelNames: Label[]; registers: Registry[] } => ({
    name: `watchbill_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  new Gauge({
    ...named("healthy", "1 while a watch, consumer or other loop works, 0 while it does not.", "check"),
    collect(): void {
      this.reset();
      const checks = health.checks();
      // Of two checks with one name, the one that fails counts.
      for (const { name } of checks) this.set({ check: name }, 1);
      for (const { name, problem } of checks) if (problem) this.set({ check: name }, 0);
    },
  });
  new Gauge({
    ...named("keys", "Keys that this replica holds.", "function", "state"),
    collect(): void {
      this.reset();
      for (const { count, ...labels } of metrics.countKeys?.() ?? []) this.set(labels, count);
    },
  });
  new Gauge({
    ...named("pauses", "Pauses in force, of a whole function or of single keys.", "function", "scope"),
    collect(): void {
      this.reset();
      for (const { count, ...labels } of metrics.countPauses?.() ?? []) this.set(labels, count);
    },
  });
  const metrics: Metrics = {
    registry,
    events: new Counter(named("events_total", "Changes that the bridge has published.", "kind", "type")),
    lists: new Counter(named("lists_total", "Full lists that the bridge has begun.", "kind")),
    lastContact: new Gauge(named("watch_last_contact_seconds", "When a watch last heard from the API server.", "kind")),
    enqueueErrors: new Counter(named("enqueue_errors_total", "Failures of predicates and mappers.", "function")),
    runs: new Counter(named("runs_total", "Finished runs.", "function", "outcome")),
    runSeconds: new Histogram(named("run_duration_seconds", "How long runs take.", "function")),
    apiRequests: new Counter(named("api_requests_total", "Requests to the API server.", "method", "code")),
    verdicts: new Counter(named("verdicts_total", "Answers to admission requests.", "function", "outcome")),
    verdictSeconds: new Histogram(named("verdict_duration_seconds", "How long admission takes.", "function")),
    sinkAttempts: new Counter(named("sink_attempts_total", "Attempts to deliver an event.", "sink", "outcome")),
    sinkFailing: new Gauge(named("sink_failing_objects", "Objects whose delivery is being retried.", "sink", "kind")),
    sinkDeadLetters: new Counter(named("sink_dead_letters_total", "Events that a sink gave up on.", "sink", "to")),
    sinkStoredLetters: new Gauge(named("sink_stored_dead_letters", "Dead letters that are kept in NATS.", "sink")),
    sinkGaps: new Counter(named("sink_gaps_total", "Stretches of events that a sink may have missed.", "sink")),
    historyGaps: new Counter(named("history_gaps_total", "Stretches of events that the audit log missed.")),
    interruptions: new Counter(named("interruptions_total", "Times that a loop failed and started again.", "check")),
  };
  return metrics;
}
