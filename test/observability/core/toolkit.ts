import { expect, test } from "vitest";
import { Certificate } from "../../../functions/observability/cert-manager.ts";
import { stateAndMessage } from "../../../functions/observability/status.ts";
import {
  ConfigMap,
  generateOnce,
  randomPassword,
  reconciler,
  Secret,
  WaitingError,
  withReport,
  type Kind,
} from "../../../shared/index.ts";
import { startRuntime } from "../../support/runtime.ts";
import { poll, type usePack } from "../pack.ts";

export function toolkitScenarios(pack: ReturnType<typeof usePack>) {
  test("a run in which one step waits still comes back on its timer", async ({ onTestFinished }) => {
    const space = await pack.space("timer");
    await space.create(Certificate, "c");
    let runs = 0;
    const waiter = reconciler({
      for: Certificate as Kind<any>,
      reconcile: withReport(stateAndMessage, async (_object, _ctx, report) => {
        runs++;
        await report.attempt(() => Promise.reject(new WaitingError("never")));
        return { requeueAfter: 20 };
      }),
    });
    const runtime = await startRuntime(pack.cluster, { name: "timer", namespaces: ["timer"], functions: { waiter } });
    onTestFinished(() => runtime.stop());
    await poll(() => runs).toBeGreaterThan(5);
  });

  test("two runs that both find no Secret end up with one password", async ({ onTestFinished }) => {
    const space = await pack.space("race");
    const [generated, used]: string[][] = [[], []];
    const racer = reconciler({
      for: ConfigMap,
      writes: [Secret],
      async reconcile(_, ctx) {
        async function password() {
          const own = randomPassword();
          generated!.push(own);
          await poll(() => generated!.length).toBeGreaterThan(1);
          return own;
        }
        used!.push((await generateOnce(ctx, { name: "shared" }, { password })).password);
      },
    });
    const service = { name: "race", namespaces: ["race"], functions: { racer } };
    const runtime = await startRuntime(pack.cluster, service);
    onTestFinished(() => runtime.stop());
    await runtime.ready();
    await Promise.all(["a", "b"].map((name) => space.create(ConfigMap, name)));
    await poll(() => used!.length).toBeGreaterThan(1);
    expect(new Set(generated).size).toBe(2);
    expect([...new Set(used)]).toEqual([(await space.secret("shared")).password]);
  });
}
