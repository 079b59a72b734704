import { ConfigMap, reconciler } from "../../shared/index.ts";
import { runCommand } from "../cli/command.ts";
import { testWithScenes, type Scene } from "./scene.ts";

const test = testWithScenes();

/** Keeps a ConfigMap at its Thing's value. */
const keeper = ({ Thing }: Scene) =>
  reconciler({
    for: Thing,
    owns: [ConfigMap],
    async reconcile({ metadata: { name, generation }, spec }, ctx) {
      await ctx.apply(ConfigMap, { metadata: { name }, data: { value: String(spec.value) } });
      await ctx.setStatus({ seen: generation });
    },
  });

const fightsIn = async ({ status }: Scene) =>
  (await status()).services.flatMap(({ functions }) => functions.flatMap(({ fights }) => fights));

/** Another controller, which calls `undo` as fast as it can. */
function rival({ onTestFinished }: Scene, undo: () => Promise<unknown>) {
  let going = true;
  const done = (async () => {
    while (going) await undo().then(() => new Promise((resolve) => setTimeout(resolve, 10)));
  })();
  const stop = () => ((going = false), done);
  onTestFinished(stop);
  return stop;
}

test.concurrent.for(["in process", "over HTTP"])(
  "%s, a fight over a field is slowed and reported, and ends when the rival stops",
  async (way, { scene }) => {
    const { expect, kube, Thing } = scene;
    const runtime = await scene.start({
      functions: { keeper: keeper(scene) },
      via: way === "over HTTP" ? async (url) => url : undefined,
    });
    const name = way.replace(" ", "-").toLowerCase();
    await scene.create(name);
    const value = async () => (await kube.get(ConfigMap, name))?.data?.value;
    await expect.poll(value).toBe("0");
    let undone = 0;
    const stop = rival(scene, async () => {
      if ((await value()) === "theirs") return;
      await kube.patch(ConfigMap, name, { data: { value: "theirs" } });
      undone++;
    });

    await expect
      .poll(() => fightsIn(scene))
      .toMatchObject([{ key: `default/${name}`, kind: "ConfigMap/v1", fields: ["data.value"], rivals: ["test"] }]);
    const metrics = await runtime.telemetry.metrics.registry.metrics();
    expect(metrics).toContain('watchbill_keys{function="keeper",state="fighting"} 1');
    await stop();
    // Unchecked, there would have been some hundreds.
    expect(undone).toBeLessThan(20);

    await expect.poll(value).toBe("0");
    await kube.patch(Thing, name, { spec: { value: 7 } });
    await expect.poll(value).toBe("7");
    await expect.poll(() => fightsIn(scene), { timeout: 60_000 }).toEqual([]);
    await scene.drained();
  },
);

test.concurrent(
  "a child that someone keeps deleting is a fight, which the next replica takes on",
  async ({ scene }) => {
    const { expect, kube } = scene;
    const first = await scene.start({ functions: { keeper: keeper(scene) } });
    await scene.create("unwanted");
    rival(scene, () => kube.delete(ConfigMap, "unwanted").catch(() => {}));
    await expect.poll(() => fightsIn(scene)).toMatchObject([{ name: "default/unwanted", fields: [], rivals: [] }]);
    const [{ since, rounds }] = await fightsIn(scene);
    await first.stop();
    await scene.start({ functions: { keeper: keeper(scene) } });
    await expect.poll(async () => (await fightsIn(scene))[0]?.rounds, { timeout: 60_000 }).toBeGreaterThan(rounds + 1);
    expect((await fightsIn(scene))[0]?.since).toBe(since);
  },
);

test.concurrent("two functions that fight over a status are both slowed, and name each other", async ({ scene }) => {
  const { expect, Thing } = scene;
  const claim = (by: string) =>
    reconciler({ for: Thing, reconcile: async (_, ctx) => void (await ctx.setStatus({ by })) });
  await scene.start({ functions: { left: claim("left"), right: claim("right") } });
  await scene.create("claimed");
  await expect
    .poll(() => fightsIn(scene))
    .toMatchObject([
      { fields: ["status.by"], rivals: ["watchbill/test/right/status"] },
      { fields: ["status.by"], rivals: ["watchbill/test/left/status"] },
    ]);
  const { stdout } = await runCommand(scene.cluster.directory, ["status"], { NATS_URL: scene.servers.natsUrl });
  expect(stdout).toMatch(
    /test\/left +default\/claimed +Thing\S+ default\/claimed +status.by +\S+right\/status +\d+ +\d+s/,
  );
});

test.concurrent("objects that are edited often, back and forth, are no fight", async ({ scene }) => {
  const { expect, kube, Thing } = scene;
  const runtime = await scene.start({ functions: { keeper: keeper(scene) } });
  await scene.create("busy");
  for (let turn = 1; turn <= 25; turn++) {
    await kube.patch(Thing, "busy", { spec: { value: turn % 2 } });
    const value = async () => (await kube.get(ConfigMap, "busy"))?.data?.value;
    await expect.poll(value, { interval: 5 }).toBe(String(turn % 2));
    await kube.patch(ConfigMap, "busy", { data: { note: String(turn % 2) } });
  }
  expect(await fightsIn(scene)).toEqual([]);
  expect(runtime.lines.join()).not.toContain("keeps undoing");
});
