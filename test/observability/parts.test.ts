import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { servicePart } from "../../infra/deploy/manifests/service.ts";
import { loadService } from "../../infra/project/load.ts";
import { readManifests } from "../../infra/project/manifests.ts";
import { readProject } from "../../infra/project/project.ts";
import { writeProject } from "../support/replica.ts";
import { packProject } from "./project.ts";
import { blueprintOf } from "./rights.ts";

const folder = await mkdtemp(join(tmpdir(), "watchbill-test-"));
afterAll(() => rm(folder, { recursive: true }));

const projectOf = async (on: string[], settings?: object) =>
  readProject(await writeProject(folder, await packProject(on, settings)));

test("a part that is on brings its functions, which can scale to zero, and its CRDs", async () => {
  const project = await projectOf(["core"]);
  expect(project.functions.map(({ scale }) => scale.min)).toEqual(Array(7).fill(0));
  expect(await readManifests(project)).toHaveLength(6);
});

const GATEWAY = { gateway: ["escalate roles opni-crd", "bind clusterroles opni-ns"] };

test.for<[string[], Record<string, string[]>]>([
  [["core"], { ...GATEWAY, "grafana-data-source": ["update grafanas/finalizers"] }],
  [["logging"], { "opni-opensearch": ["get natsclusters", "patch opensearchclusters"] }],
  [["ai"], { "opni-cluster": ["get natsclusters", "get prometheuses", "create prometheusrules"] }],
  [["core", "logging", "ai"], GATEWAY],
])("the parts %j are rendered, with their rights", async ([on, expected]) => {
  const blueprint = await blueprintOf(await writeProject(folder, await packProject(on)));
  expect(servicePart(blueprint).objects.map(({ kind }) => kind)).toContain("ClusterRole");
  for (const [fn, rights] of Object.entries(expected)) {
    const { own } = blueprint.members.find(({ name }) => name === fn)!.rights;
    const granted = own.map(({ verb, resource, name = "" }) => `${verb} ${resource} ${name}`.trim());
    expect(granted).toEqual(expect.arrayContaining(rights));
  }
});

test("a part that is off brings neither", async () => {
  const project = await projectOf([]);
  expect([(await loadService(project)).functions, await readManifests(project)]).toEqual([[], []]);
});

test("a switch is true or false", async () => {
  await expect(projectOf([], { core: "off" })).rejects.toThrow("packs.observability.core: expected true or false");
});
