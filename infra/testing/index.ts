import type { ClusterOptions, TestCluster } from "./cluster.ts";

export type { Admission, Requester } from "./admission.ts";
export type { ClusterOptions, TestCluster } from "./cluster.ts";
export { checkConvergence, type ConvergenceOptions } from "./convergence.ts";
export type { AccessQuestion } from "./memory/api.ts";
export { fixture, type Draft, type Fixture, type Objects } from "./objects.ts";
export type { QuietOptions } from "./quiet.ts";
export type { Activity, KeyName, RestOptions, Run, Write } from "./reports.ts";
export type { Functions, SimulationOptions } from "./setup.ts";
export { simulate, type Simulation } from "./simulation.ts";

/**
 * Starts a real control plane and NATS with a project's CRDs, functions and webhook, and resolves once all is quiet.
 * The servers end with this process, however it ends.
 */
export async function startCluster(options: ClusterOptions = {}): Promise<TestCluster> {
  // A test that only simulates does not pay for the runtime and the bundler.
  return (await import("./cluster.ts")).startCluster(options);
}
