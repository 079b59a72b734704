import { pause } from "../../infra/loops/waiting.ts";
import { reconciler, type Result } from "../../shared/index.ts";
import { gate, names, testWithScenes } from "./scene.ts";

const test = testWithScenes();
const NEVER = new Promise<void>(() => {});

test.concurrent(
  "G7: functions that throw, hang or return nonsense delay no other, and each failure is reported",
  async ({ scene, expect }) => {
    const { Thing, start, create, status, unreconciled } = scene;
    const doing = (reconcile: () => unknown) => reconciler({ for: Thing, reconcile: reconcile as () => Result });
    await start({
      functions: {
        throws: doing(() => Promise.reject(new Error("broken"))),
        nonsense: doing(() => ({ requeueAfter: "soon" })),
        expires: { definition: doing(() => NEVER), timeoutMs: 200 },
        hangs: { definition: doing(() => NEVER), timeoutMs: 3_600_000, concurrency: 2 },
        sound: reconciler({
          for: Thing,
          reconcile: async ({ metadata }, ctx) => void (await ctx.setStatus({ seen: metadata.generation })),
        }),
      },
    });
    await create(...names(40));
    await expect.poll(unreconciled).toEqual([]);

    const errors = async () =>
      Object.fromEntries((await status()).services[0]!.functions.map((fn) => [fn.name, fn.failing[39]?.error]));
    await expect.poll(errors).toEqual({
      throws: "broken",
      nonsense: expect.stringContaining("this one returned an object with requeueAfter") as string,
      expires: "the run did not finish within 0.2 s",
    });
  },
);

test.concurrent("G7: keys that hang at every retry leave slots for the others", async ({ scene, expect }) => {
  const { Thing, start, create } = scene;
  const retrying = gate();
  const attempts = new Set<string>();
  let hanging = 0;
  const definition = reconciler({
    for: Thing,
    async reconcile({ metadata: { name } }) {
      const isFirst = !attempts.has(name);
      attempts.add(name);
      if (name === "sound") return;
      if (isFirst) throw new Error("a first failure");
      hanging++;
      await retrying.opened;
    },
  });
  await start({ functions: { fn: { definition, concurrency: 4, timeoutMs: 3_600_000 } } });
  await create(...names(10));
  await expect.poll(() => [attempts.size, hanging]).toEqual([10, 2]);
  await create("sound");
  await expect.poll(() => attempts.has("sound")).toBe(true);
  retrying.open();
});

test.concurrent(
  "G2, G7, J3: a hanging key holds up no hand-over or neighbour, and runs again only once it has ended",
  async ({ scene, expect }) => {
    const { Thing, start, create, edit, drained, replicas, unreconciled } = scene;
    const release = gate();
    const hung: string[] = [];
    const definition = reconciler({
      for: Thing,
      async reconcile({ metadata: { name, generation } }, ctx) {
        if (name.startsWith("hung")) {
          hung.push(`${name}@${generation}`);
          await release.opened;
        }
        await ctx.setStatus({ seen: generation });
      },
    });
    const service = { functions: { fn: { definition, timeoutMs: 3_600_000 } } };
    const hanging = names(10, "hung");
    await start(service);
    await drained();
    await create(...hanging, ...names(50));
    await expect.poll(unreconciled).toEqual(hanging);

    await start(service).then(() => replicas(2));
    await edit(...hanging, ...names(50));
    await expect.poll(unreconciled).toEqual(hanging);
    expect(hung).toHaveLength(10);

    release.open();
    await expect.poll(unreconciled).toEqual([]);
    expect(hung.sort()).toEqual(hanging.flatMap((name) => [`${name}@1`, `${name}@2`]));
  },
);

test.concurrent("G2: a run starts no write after its deadline", async ({ scene, expect }) => {
  const { Thing, kube, start, create } = scene;
  const refusals: string[] = [];
  const definition = reconciler({
    for: Thing,
    async reconcile({ metadata: { name } }, ctx) {
      if (refusals.some((refusal) => refusal.startsWith(name))) return;
      if (name === "waits") await pause(400);
      // While the process is blocked, the deadline's timer cannot fire.
      else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400);
      await ctx.setStatus({ seen: 1 }).catch(() => refusals.push(name));
    },
  });
  await start({ functions: { fn: { definition, timeoutMs: 300 } } });
  await create("waits", "blocks");
  await expect.poll(() => new Set(refusals)).toEqual(new Set(["waits", "blocks"]));
  expect((await kube.list(Thing)).map(({ status }) => status)).toEqual([undefined, undefined]);
});

test.concurrent("G2: a run that ends while its object is read never enters the function", async ({ scene, expect }) => {
  const { Thing, start, create } = scene;
  let late = 0;
  const definition = reconciler({ for: Thing, reconcile: (_, ctx) => void (late += Number(ctx.signal.aborted)) });
  const { lines } = await start({ functions: { fn: { definition, timeoutMs: 1 } } });
  const timeouts = () => lines.filter((line) => line.includes("did not finish within")).length;
  for (let round = 0; timeouts() < 10; round++) await create(...names(16, `r${round}-`));
  await pause(200);
  expect(late).toBe(0);
});
