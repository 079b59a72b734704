import { afterAll, beforeAll, expect, test } from "vitest";
import { startTestCluster, type TestCluster } from "../support/cluster.ts";
import { projectFolder } from "../support/project-folder.ts";
import { runCommand } from "./command.ts";

let cluster: TestCluster;
beforeAll(async () => void (cluster = await startTestCluster()));
afterAll(() => cluster?.stop());

const install = (files: Record<string, string>) =>
  runCommand(projectFolder({ "serverless.yml": "service: shop\n", ...files }), ["install"], {
    KUBECONFIG: cluster.kubeconfig,
  });

const crd = (plural: string, kind: string) =>
  JSON.stringify({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.example.com` },
    spec: {
      group: "example.com",
      scope: "Namespaced",
      names: { plural, kind },
      versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }],
    },
  });

test("applies the CRDs of packs and of the project, ready for use, and changes nothing the second time", async () => {
  const files = { "serverless.yml": "service: shop\npacks:\n  tenancy: {}\n", "crds/carts.yaml": crd("carts", "Cart") };
  const first = await install(files);
  expect(first).toMatchObject({ code: 0, stderr: "" });
  expect(first.stdout.trim().split("\n").sort()).toEqual(
    [
      "carts.example.com",
      ...["nodecontributions", "sliceclaims", "slices", "subnamespaces", "tenantresourcequotas", "tenants"].map(
        (plural) => `${plural}.core.edgenet.io`,
      ),
    ].map((name) => `customresourcedefinition.apiextensions.k8s.io/${name} applied`),
  );
  expect(JSON.parse(await cluster.kubectl(["get", "carts,trq,tenants", "-o", "json"])).items).toEqual([]);

  const versions = () => cluster.kubectl(["get", "crd", "-o", "jsonpath={.items[*].metadata.resourceVersion}"]);
  const before = await versions();
  expect(await install(files)).toEqual(first);
  expect(await versions()).toBe(before);
});

test("says where CRDs go when there are none", async () => {
  expect(await install({})).toEqual({ code: 0, stdout: "", stderr: expect.stringContaining('a "crds" folder') });
});

test("names the file of a CRD that the API server refuses", async () => {
  const result = await install({ "crds/shelves.yaml": crd("shelves", "A Shelf") });
  expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(/shelves\.yaml: .*spec\.names\.kind/) });
});

test("fails for a CRD whose kind another one has", async () => {
  expect((await install({ "crds/tills.yaml": crd("tills", "Till") })).code).toBe(0);
  const result = await install({ "crds/registers.yaml": crd("registers", "Till") });
  expect(result).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/registers\.example\.com is not served: .*in use/),
  });
});
