import { watchbill } from "../../support/replica.ts";
import { hiddenIn, readHealth } from "./checker/health.ts";
import { heldUpBy, workSince, writesSince } from "./checker/runs.ts";
import { holderOf, restart, type Inject } from "./injections.ts";
import { PLACES, TIMEOUT_MS } from "./project/terms.ts";
import { eventually, untilQuiet } from "./stage.ts";

// Faults whose effect can only be judged when nothing else is going on.

/** A key can wait this long, unseen, for a run that was lost. */
const REST_MS = TIMEOUT_MS.remote + 4000;

/** G4: a restart reruns no finished work, and does not list again. */
export const restartAtRest: Inject = async (stage, { dice }) => {
  const { world, checker } = stage;
  await eventually(stage, "G4", "keys are still due", async () => {
    const metrics = await Promise.all(world.replicas.map(async ({ url }) => (await readHealth(url)).metrics));
    // The Widgets that always fail never get as far as a write.
    const failing = [...metrics.join("\n").matchAll(/^watchbill_keys{.*state="failing"} (\d+)$/gm)];
    return failing.reduce((sum, [, count]) => sum + Number(count), 0) > PLACES.length ? failing.map(String) : [];
  });
  await untilQuiet(stage, REST_MS);
  const since = Date.now();
  const replica = await holderOf(world, dice.among(["bridge", "enqueuer"] as const), dice);
  await restart(stage, replica);
  await untilQuiet(stage, 2000);
  const evidence = workSince(await checker.history(), since);
  if (evidence.length > 0) checker.report({ rule: "G4", what: `a restart of ${replica.name} caused work`, evidence });
  return replica.name;
};

/** G7: while one key hangs, others of its function are run. A starved machine gets further tries. */
export const hangAtRest: Inject = async (stage, { dice }) => {
  const { world, load, checker } = stage;
  const place = dice.among(PLACES);
  const hanging = `${place}-hanging`;
  const others = Array.from({ length: 6 }, (_, index) => `${place}-${index}`);
  let heldUp = others;
  await eventually(stage, "G7", `Widgets still wait for ${hanging}`, async () => {
    const since = Date.now();
    await load.hang(place);
    await eventually(stage, "G1", `${hanging} has not been run`, async () => {
      const writes = writesSince(await checker.history(), since);
      return writes.some(({ stamp }) => stamp?.widget === hanging && stamp.began >= since) ? [] : [hanging];
    });
    await Promise.all(heldUp.map((name) => load.edit(name, 0)));
    await load.cure();
    await eventually(stage, "G1", "work is still undone", () => checker.undone(world.release()));
    return (heldUp = heldUpBy(await checker.history(), hanging, heldUp, since));
  });
  return hanging;
};

/** G8: a cut lasts until the consumers, and then the watches, that it stops show everywhere. */
export const lastingCut: Inject = async (stage, { dice }) => {
  const { world } = stage;
  const replica = dice.among(world.replicas);
  const hidden = async (url: string, loop: string) => hiddenIn(await readHealth(url), loop);

  const how = dice.among(["reset", "hold"] as const);
  let heals = replica.toNats.map((link) => link.cut(how));
  await eventually(stage, "G8", `${replica.name} hides that it has no NATS`, () => hidden(replica.url, "heartbeat"));
  heals.forEach((heal) => heal());

  heals = world.replicas.map(({ toApi }) => toApi.cut("reset"));
  await eventually(stage, "G8", "watches that have stopped do not show", async () => {
    const places = (await Promise.all(world.replicas.map(({ url }) => hidden(url, "cache/Widget")))).flat();
    if (places.length > 0) return places;
    const { healthy, watches } = JSON.parse(
      await watchbill(world.servers, "status", `--config=${world.config}`, "-o", "json"),
    );
    return !healthy && watches.some(({ state }: { state: string }) => state === "failing") ? [] : ["watchbill status"];
  });
  heals.forEach((heal) => heal());
  return `${replica.name}, ${how}`;
};
