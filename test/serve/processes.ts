import { readFileSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { names, type Scene, type testWithScenes } from "../dispatcher/scene.ts";
import { PATIENT, rig } from "../faults/rig.ts";
import { writeKey } from "../support/calls.ts";
import { spawnReplica, watchbill } from "../support/replica.ts";
import { startActivator } from "./activator.ts";

/** The fault tests' counter, built, behind an activator. Its sources are gone by the time it runs. */
async function deployed(scene: Scene, scaling: Parameters<typeof startActivator>[2], timeout = 5) {
  const counter = await rig(scene);
  const { config, env } = counter;
  const folder = dirname(config);
  writeFileSync(config, readFileSync(config, "utf8").replace("timeout: 5", `timeout: ${timeout}`));
  await watchbill({ ...scene.servers, env }, "build", "--config", config);
  await rm(join(folder, "counter.ts"));
  const main = join(folder, ".watchbill/build/app/main.mjs");
  const keyFile = await writeKey(folder);
  const activator = await startActivator(
    main,
    { ...env, KUBECONFIG: scene.servers.kubeconfig, WATCHBILL_KEY_FILE: keyFile },
    scaling,
  );
  scene.onTestFinished(activator.close);
  const endpoints = join(folder, "endpoints.json");
  writeFileSync(endpoints, JSON.stringify({ counter: { url: activator.url, keyFile } }));
  function run(roles = "bridge,audit,dispatcher") {
    const replica = spawnReplica(
      { ...scene.servers, command: main },
      config,
      ["--roles", roles, "--endpoints", endpoints],
      env,
    );
    scene.onTestFinished(async () => void (await replica.kill()));
    return replica.ready();
  }
  return { ...counter, activator, run };
}

export function processes(test: ReturnType<typeof testWithScenes>) {
  test("zero, many and zero again, twice, with nothing lost or run twice", async ({ scene }) => {
    const { expect } = scene;
    const { run, activator, expectGuarantees, journal } = await deployed(
      scene,
      { target: 2, most: 3, idleMs: 700 },
      30,
    );
    const dispatcher = await run();
    await scene.swept();
    expect(activator.sizes).toEqual([0]);
    const keys = names(40);
    for (const change of [scene.create, scene.edit]) {
      activator.sizes.length = 0;
      await change(...keys);
      await expectGuarantees();
      await expect.poll(() => activator.sizes.at(-1)).toBe(0);
      expect(Math.max(...activator.sizes)).toBe(3);
    }
    const wrote = journal().filter(({ step }) => step === "wrote");
    expect(wrote).toHaveLength(2 * keys.length);
    expect(wrote.map(({ pid }) => pid)).not.toContain(dispatcher.pid);
    await expect.poll(() => activator.exits.length).toBeGreaterThanOrEqual(6);
    expect(new Set(activator.exits)).toEqual(new Set([0]));
  });

  test("after its dispatcher is killed, a run goes on, and the next holder waits for its deadline", async ({
    scene,
  }) => {
    const { run, journal, expectGuarantees } = await deployed(scene, { target: 99, most: 1, idleMs: 60_000 }, 8);
    await run("bridge,audit");
    const first = await run("dispatcher");
    await scene.kube.create(scene.Thing, "slow", { spec: { sleepMs: 6000 } });
    await scene.expect.poll(() => journal().length, PATIENT).toBe(1);
    await first.kill();
    await run("dispatcher");
    await scene.kube.patch(scene.Thing, "slow", { spec: { sleepMs: 1 } });
    await expectGuarantees();
    scene
      .expect(
        journal()
          .map(({ step }) => step)
          .slice(0, 4),
      )
      .toEqual(["start", "wrote", "end", "start"]);
  });

  test("a key that keeps ending the function's process is set aside, and the others go on", async ({ scene }) => {
    // A run that times out in a cold process, before it gets to end it, clears the key's strikes.
    const { run, activator } = await deployed(scene, { target: 99, most: 1, idleMs: 60_000 }, 3);
    await run();
    await scene.kube.create(scene.Thing, "poison", { spec: { misbehave: "exit" } });
    const failing = async () => (await scene.status()).services[0]!.functions[0]!.failing;
    await scene.expect.poll(failing, PATIENT).toMatchObject([{ key: "default/poison", setAside: true }]);
    await scene.create("sound");
    await scene.expect.poll(scene.unreconciled, PATIENT).toEqual(["poison"]);
    scene.expect(activator.exits).toEqual([7, 7, 7, 7]);
  });
}
