import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { loadService } from "../../infra/project/load.ts";
import { readProject } from "../../infra/project/project.ts";
import { writeProject } from "../support/replica.ts";

const directory = await mkdtemp(join(tmpdir(), "watchbill-test-"));
afterAll(() => rm(directory, { recursive: true }));

const App = { apiVersion: "example.com/v1", kind: "App" };
const rule = (fields: object = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  annotation: "example.com/owners",
  owners: [App],
  ...fields,
});

async function functionsFor(settings: object) {
  const text = `service: gc\npacks:\n  ownership: ${JSON.stringify(settings)}\n`;
  const service = await loadService(await readProject(await writeProject(directory, { "serverless.yml": text })));
  return [...service.functions, ...service.admission].map(({ name }) => name);
}

it("declares nothing without settings", async () => {
  expect(await functionsFor({})).toEqual([]);
});

it("declares a collector for each kind, also for namesakes in different groups", async () => {
  const collect = [rule(), rule(App), rule({ ...App, apiVersion: "example.org/v1" })];
  const app = expect.stringMatching(/^ownership-collect-app-[0-9a-f]{6}$/);
  const rest = ["ownership-seal-key", "ownership-guard", "ownership-seal"];
  expect(await functionsFor({ collect })).toEqual(["ownership-collect-configmap", app, app, ...rest]);
});

it.each([
  ["v1", "Namespace"],
  ["v1", "PersistentVolume"],
  ["v1", "PersistentVolumeClaim"],
  ["apiextensions.k8s.io/v1", "CustomResourceDefinition"],
])("collects %s %s only with allowDataLoss", async (apiVersion, kind) => {
  await expect(functionsFor({ collect: [rule({ apiVersion, kind })] })).rejects.toThrow(/allowDataLoss: true/);
  expect(await functionsFor({ collect: [rule({ apiVersion, kind, allowDataLoss: true })] })).toHaveLength(4);
});

it.each([
  [{ collect: [rule({ annotation: undefined })] }, /annotation: expected the annotation that lists/],
  [{ collect: [rule({ annotation: "no spaces" })] }, /annotation: expected an annotation key/],
  [{ collect: [rule({ annotation: `example.com/${"x".repeat(59)}` })] }, /at most 58/],
  [{ collect: [rule({ owners: [] })] }, /owners: expected at least one owner kind/],
  [{ collect: [rule({ owners: [App, { ...App, apiVersion: "example.com/v2" }] })] }, /App.example.com is listed twice/],
  [{ collect: [rule({ apiVersion: "a/b/c" })] }, /apiVersion: expected an apiVersion/],
  [{ collect: [rule({ kind: "*" })] }, /kind: expected a kind/],
  [{ collect: [rule(), rule()] }, /ConfigMap is listed twice/],
  [{ collect: [rule({ apiVersion: "coordination.k8s.io/v1", kind: "Lease" })] }, /cannot be intercepted/],
  [{ graceSeconds: -1 }, /graceSeconds: expected a number of seconds/],
  [{ sweepSeconds: 0 }, /sweepSeconds: expected a number of seconds/],
  [{ paused: "yes" }, /paused: .*boolean/],
  [{ reportonly: true }, /reportonly/],
  [{ sealSecret: { namespace: "Not One" } }, /namespace: expected a DNS label/],
])("refuses bad settings (%#)", async (settings, message) => {
  await expect(functionsFor(settings)).rejects.toThrow(message);
});
