import { MOST_STRIKES } from "../../infra/dispatcher/schedule.ts";
import { names, testWithScenes, type Scene } from "../dispatcher/scene.ts";
import { PATIENT, rig } from "./rig.ts";

const test = testWithScenes();

/** A key that ends its process, among sound keys, after as many crashes as it is allowed. */
async function afterCrashes(scene: Scene, misbehave: "spin" | "exit") {
  const tools = await rig(scene);
  await tools.spawn("bridge,audit").ready();
  const crashed = [await tools.spawn("dispatcher").ready()];
  await Promise.all([scene.create(...names(12)), scene.kube.create(scene.Thing, "poison", { spec: { misbehave } })]);
  await crashed[0]!.exited;
  for (let strike = 1; strike <= MOST_STRIKES; strike++) {
    crashed.push(tools.spawn("dispatcher"));
    await crashed.at(-1)!.exited;
  }
  const failing = async () => (await tools.status()).services[0]?.functions[0]?.failing;
  return { ...tools, crashed, failing };
}

test.concurrent(
  "G7: a key that exits its process is set aside and shown, the others get done, and an edit frees it",
  async ({ scene, expect }) => {
    const { spawn, crashed, failing, table, converged } = await afterCrashes(scene, "exit");
    expect(await Promise.all(crashed.map(({ exited }) => exited))).toEqual([7, 7, 7, 7]);
    const survivor = spawn("dispatcher");
    await expect.poll(failing, PATIENT).toMatchObject([{ key: "default/poison", setAside: true }]);
    await expect.poll(scene.unreconciled).toEqual(["poison"]);
    expect(await table()).toMatch(/test\/counter +default\/poison .*set aside: its process crashed/);
    expect(await survivor.metric('watchbill_keys{function="counter",state="set-aside"}')).toBe(1);

    // Neither a label nor a restart is a reason to try again.
    await scene.kube.patch(scene.Thing, "poison", { metadata: { labels: { noticed: "yes" } } });
    expect(await survivor.stop()).toBe(0);
    const next = await spawn("dispatcher").ready();
    await scene.drained();
    expect(next.isRunning()).toBe(true);

    await scene.kube.patch(scene.Thing, "poison", { spec: { misbehave: null } });
    await converged();
    await expect.poll(failing).toEqual([]);
  },
);

test.concurrent(
  "G7: a key that spins has its process ended and is set aside, and new settings free it",
  async ({ scene, expect }) => {
    const { spawn, crashed, failing, configure, converged } = await afterCrashes(scene, "spin");
    for (const replica of crashed) {
      expect(await replica.exited).toBe("SIGKILL");
      await expect.poll(() => replica.lines.join()).toContain("a function has blocked this process for 5 s");
    }
    const survivor = spawn("dispatcher");
    await expect.poll(failing, PATIENT).toMatchObject([{ key: "default/poison", setAside: true }]);
    await expect.poll(scene.unreconciled).toEqual(["poison"]);

    await survivor.stop();
    configure({ cured: true });
    spawn("dispatcher");
    await converged();
    await expect.poll(failing).toEqual([]);
  },
  150_000,
);

test.concurrent.for(["new settings", "an edit"])(
  "G1: after its last allowed crash, a key still runs on %s",
  async (cure, { scene, expect }) => {
    const { spawn, failing, configure, converged } = await afterCrashes(scene, "exit");
    if (cure === "new settings") configure({ cured: true });
    else await scene.kube.patch(scene.Thing, "poison", { spec: { misbehave: null } });
    spawn("dispatcher");
    await converged();
    await expect.poll(failing).toEqual([]);
  },
);
