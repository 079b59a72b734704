import { join } from "node:path";
import { expect, test } from "vitest";
import { readBlueprint } from "../../infra/deploy/blueprint.ts";
import { servicePart } from "../../infra/deploy/manifests/service.ts";
import { buildImageContext } from "../../infra/image/build.ts";
import { readProject } from "../../infra/project/project.ts";
import { mistakesOf, projectFolder } from "../support/project-folder.ts";
import { SHOP, WEBSITE_SOURCE } from "./project.ts";

const configOf = (files: object = {}) => join(projectFolder({ ...SHOP, ...files }), "serverless.yml");
const NAME = "websites.shop.example.com";

test("every provider gets the CRD, and a webhook that may change that CRD alone", async () => {
  const blueprint = await readBlueprint({ config: configOf() });
  for (const name of ["kubernetes", "knative", "openfaas"] as const) {
    const { objects, record } = servicePart({ ...blueprint, settings: { ...blueprint.settings, name } });
    const find = (kind: string, named: string): any =>
      objects.find((each) => each.kind === kind && each.metadata.name === named);
    expect(record).toMatchObject({ crds: [NAME], roles: ["dispatcher", "webhook"] });
    const { metadata, spec } = find("Service", "webhook");
    expect(find("CustomResourceDefinition", NAME).spec.conversion.webhook.clientConfig).toEqual({
      service: { namespace: metadata.namespace, name: "webhook", port: spec.ports[0].port, path: `/convert/${NAME}` },
    });
    expect(find("Deployment", "webhook")).toBeDefined();
    expect(find("ClusterRole", "watchbill:shop:webhook").rules).toContainEqual({
      apiGroups: ["apiextensions.k8s.io"],
      resources: ["customresourcedefinitions"],
      resourceNames: [NAME],
      verbs: ["get", "patch"],
    });
    expect(objects.filter(({ kind }) => kind.endsWith("WebhookConfiguration"))).toEqual([]);
  }
});

test("a kind with one version needs no webhook", async () => {
  const single = WEBSITE_SOURCE.replace(/\.withVersion.*/s, "");
  const { record } = servicePart(await readBlueprint({ config: configOf({ "website.ts": single }) }));
  expect(record).toMatchObject({ crds: [NAME], roles: ["dispatcher"] });
});

test.each([
  ["schema", "default(10)", "default(11)"],
  ["converter", "size: spec.replicas", "size: spec.most"],
  ["secret", '["spec.token"]', "[]"],
])("two definitions that differ in a %s are an error", async (_, before, after) => {
  const config = configOf({
    "other.ts": WEBSITE_SOURCE.replace(before, after),
    "feed.ts": SHOP["feed.ts"].replace("website.ts", "other.ts"),
  });
  expect(await mistakesOf(readBlueprint({ config }))).toEqual([
    expect.stringMatching(/feed.ts: websites.shop.example.com is defined differently in .*site.ts; expected it once/),
  ]);
});

test("so is a file for a CRD that the code defines", async () => {
  const file = `{ apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: ${NAME} } }`;
  expect(await mistakesOf(readBlueprint({ config: configOf({ "crds/sites.yaml": file }) }))).toEqual([
    expect.stringMatching(/site.ts: .* is defined differently in .*crds\/sites.yaml/),
  ]);
});

test("build refuses a schema that cannot be enforced, once for all the functions that use it", async () => {
  const project = await readProject(
    configOf({ "website.ts": WEBSITE_SOURCE.replace("z.int().default(10)", "z.date()") }),
  );
  expect(await mistakesOf(buildImageContext(project, join(project.directory, "out")))).toEqual([
    expect.stringMatching(/site.ts: Website v1: spec.most: JSON has no dates; use z.iso.datetime\(\)/),
  ]);
});
