import { expect, test } from "vitest";
import { allReconciled } from "../load.ts";
import { addressOf, incarnationsOf, podsOf } from "../pods.ts";
import { deploy } from "../service.ts";
import { apply, find, items, kubectl, target } from "../target.ts";
import { status } from "../tunnel.ts";
import { explainFailures, refusalsOf } from "../use-service.ts";
import { SHOP, widget, WIDGETS, widgets } from "../widgets.ts";

explainFailures();

test("a deployed service reconciles, repairs its children and refuses bad writes", async () => {
  await apply(widget("first", "hello"));
  await allReconciled();
  await kubectl(`delete configmap --namespace=${SHOP} first`);
  await expect.poll(() => find(`configmap --namespace=${SHOP} first`)).toMatchObject({ data: { message: "hello" } });
  await expect(apply(widget("mute", ""))).rejects.toThrow("wants a message");
  await expect.poll(status).toMatchObject({ healthy: true });
  expect(await refusalsOf("system", WIDGETS)).toEqual([]);
});

test("NATS has three nodes, each with a volume", async () => {
  expect(await podsOf("system", "nats")).toHaveLength(3);
  const claims = await items("persistentvolumeclaims --namespace=watchbill-system");
  expect(claims.map((claim) => claim.status.phase)).toEqual(["Bound", "Bound", "Bound"]);
});

test("no pod runs as root, has a capability or can write to its image", async () => {
  // NATS's own image has no program to look with, so only its spec is checked.
  for (const pod of await podsOf("system", "nats")) {
    expect(pod.spec.containers[0].securityContext).toMatchObject({ runAsNonRoot: true, readOnlyRootFilesystem: true });
  }
  const pods = [...(await podsOf("system")), ...(await podsOf(WIDGETS))];
  const roles = new Map(pods.map((pod) => [pod.metadata.labels["watchbill.dev/role"], pod]));
  for (const role of ["bridge", "audit", "dispatcher", "webhook", "function"]) {
    const facts = await kubectl(`exec ${addressOf(roles.get(role))} -- cat /proc/1/status /proc/1/mounts`);
    expect(facts, role).toMatch(/^Uid:(\t[1-9]\d*){4}$/m);
    expect(facts, role).toMatch(/^CapBnd:\t0+$/m);
    expect(facts, role).toMatch(/^\S+ \/ \S+ ro,/m);
  }
});

test("a function has the rights that it declared, and not its neighbour's", async () => {
  await apply(widget("awake", "hello"));
  await allReconciled();
  const accounts = (await items("serviceaccounts --all-namespaces --selector=watchbill.dev/owner=widgets"))
    .map(({ metadata }) => `system:serviceaccount:${metadata.namespace}:${metadata.name}`)
    .filter((name) => /:(fn|wb-widgets)-widget/.test(name));
  async function whoMay(request: string) {
    const answers = accounts.map((account) => kubectl(`auth can-i ${request} --as=${account}`).catch(() => "no"));
    return (await Promise.all(answers)).filter((answer) => answer.startsWith("yes")).length;
  }
  expect(accounts).toHaveLength(2);
  expect(await whoMay(`create configmaps --namespace=${SHOP}`)).toBe(1);
  expect(await whoMay(`get secrets --namespace=${SHOP}`)).toBe(0);
  expect(await whoMay("get secrets --namespace=watchbill-system")).toBe(0);
});

test("deploying again changes nothing", async () => {
  // Another file may have upgraded it.
  await deploy(widgets());
  const running = async () => [await incarnationsOf("system"), await incarnationsOf(WIDGETS, "dispatcher")];
  const before = await running();
  expect(await deploy(widgets())).toContain("Nothing differs.");
  expect(await running()).toEqual(before);
});

test.runIf(target.provider === "knative")("a function scales from zero to many and back", async () => {
  const count = async () =>
    (await podsOf(WIDGETS, "function")).filter(({ metadata }) => !metadata.name.includes("check")).length;
  const untilIdle = { timeout: 240_000 };
  await expect.poll(count, untilIdle).toBe(0);
  await apply(...Array.from({ length: 100 }, (_, index) => widget(`burst-${index}`, "slow")));
  await expect.poll(count).toBeGreaterThan(1);
  await allReconciled();
  await kubectl(`delete widgets --all --namespace=${SHOP} --wait=false`);
  await expect.poll(count, untilIdle).toBe(0);
});
