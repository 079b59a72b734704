import { afterAll, beforeAll, beforeEach, expect } from "vitest";
import { describeTrouble, logOf, podsOf } from "./pods.ts";
import { deploy, remove, type Project } from "./service.ts";

const REFUSAL = /is forbidden: User|may not publish|Violation/;
/** Only the bridge may make the platform's streams, and the others ask until it has. */
const BEFORE_THE_BRIDGE = /STREAM\.CREATE\.(WATCHBILL_STATE|WATCHBILL_EVENTS|KV_watchbill)\\?"/;

/** The lines in which the API server or NATS has refused the pods of these services something. */
export async function refusalsOf(...services: string[]) {
  const pods = (await Promise.all(services.map((service) => podsOf(service)))).flat();
  const logs = await Promise.all(pods.map((pod) => logOf(pod, "--prefix").catch(() => "")));
  return logs.flatMap((log) => log.split("\n")).filter((line) => REFUSAL.test(line) && !BEFORE_THE_BRIDGE.test(line));
}

export function explainFailures() {
  beforeEach(({ onTestFailed }) => onTestFailed(async () => console.error(await describeTrouble())));
}

/** Deploys a service for the tests of one file. Afterwards it checks that its rights were enough, and removes it. */
export function useService(project: Project) {
  const { service } = project.config;
  explainFailures();
  beforeAll(async () => void (await deploy(project)));
  afterAll(async () => {
    const refusals = await refusalsOf(service);
    await remove(service, "--release-finalizers");
    expect(refusals).toEqual([]);
  });
}
