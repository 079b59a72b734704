import { expect, test } from "vitest";
import { ConfigMap, generateOnce, randomPassword, reconciler, Secret } from "../../../shared/index.ts";
import { startRuntime } from "../../support/runtime.ts";
import { poll, type usePack } from "../pack.ts";

export function toolkitScenarios(pack: ReturnType<typeof usePack>) {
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
