import { admission } from "./admission.ts";
import { apiCalls } from "./api-calls.ts";
import { audit } from "./audit.ts";
import { batchPass } from "./batch-pass.ts";
import { batchBacklog, batchThroughput } from "./batch.ts";
import { hotKey } from "./hot-key.ts";
import { idle } from "./idle.ts";
import { large } from "./large.ts";
import { natsClusterRate, observabilityAtRest } from "./observability.ts";
import { reload } from "./reload.ts";
import { replayedWatch } from "./replayed-watch.ts";
import { failover, fanOut } from "./replicas.ts";
import type { Figure } from "./rig.ts";
import { coldStart, overHttp } from "./serve.ts";
import { sinks } from "./sinks.ts";
import { size } from "./size.ts";
import { soak } from "./soak.ts";
import { tenants, workspaces } from "./tenancy.ts";
import { throughput } from "./throughput.ts";

const suites: Record<string, () => Promise<Figure[]>> = {
  throughput,
  "api-calls": apiCalls,
  size,
  failover,
  "fan-out": fanOut,
  admission,
  observability: observabilityAtRest,
  "nats-clusters": natsClusterRate,
  "cold-start": coldStart,
  reload,
  "over-http": overHttp,
  sinks,
  audit,
  workspaces,
  tenants,
  "batch-throughput": batchThroughput,
  "batch-pass": batchPass,
  "batch-backlog": batchBacklog,
  "replayed-watch": replayedWatch,
  large,
  "hot-key": hotKey,
  idle,
  soak,
};
const usual = Object.keys(suites).filter((name) => name !== "soak");

const chosen = process.argv.length > 2 ? process.argv.slice(2) : usual;
const unknown = chosen.find((name) => !Object.hasOwn(suites, name));
if (unknown) {
  console.error(`There is no benchmark "${unknown}". Choose from ${Object.keys(suites).join(", ")}.`);
  process.exit(1);
}

console.log("| Measure | Result | Target | Met |\n| --- | --- | --- | --- |");
for (const name of chosen) {
  console.error(`Measuring ${name}`);
  for (const { measure, result, target = "", met } of await suites[name]!()) {
    console.log(`| ${measure} | ${result} | ${target} | ${met === undefined ? "" : met ? "yes" : "no"} |`);
  }
}
