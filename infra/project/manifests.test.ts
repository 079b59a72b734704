import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { mistakesOf, projectFolder } from "../../test/support/project-folder.ts";
import { readManifests } from "./manifests.ts";
import { readProject } from "./project.ts";

const crd = (name, scope = "Cluster") =>
  `apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: ${name}\nspec:\n  scope: ${scope}\n`;
const CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: { name: a }\n";

async function read(files) {
  const folder = projectFolder({ "serverless.yml": "service: a", ...files });
  return readManifests(await readProject(join(folder, "serverless.yml"), join(folder, "package/serverless.yml")));
}
const namesIn = async (files) => (await read(files)).map(({ object }) => object.metadata.name);

describe("a project's CRDs", () => {
  it("come from its entries, from crds/ folders and from beside its files", async () => {
    const names = await namesIn({
      "serverless.yml":
        "service: a\npacks: { p: }\nfunctions: { f: { handler: src/f.ts } }\ncrds: [one.txt, api, crds]",
      "one.txt": crd("file"),
      "api/b.yml": crd("folder-b"),
      "api/a.yaml": crd("folder-a"),
      "api/README.md": "Not YAML: [",
      "crds/a.yaml": crd("root-folder"),
      "root.yaml": crd("root"),
      "src/f.ts": "",
      "src/crds/a.yaml": crd("handler-folder"),
      "src/f.yaml": crd("handler"),
      "elsewhere/a.yaml": crd("elsewhere"),
      "package/serverless.yml":
        "service: w\nfunctions: { g: { handler: functions/p/g/index.ts }, h: { handler: functions/q/h.ts } }",
      "package/functions/p/crds/a.yaml": crd("pack"),
      "package/functions/q/crds/a.yaml": crd("unchosen-pack"),
    });
    expect(names).toEqual(["file", "folder-a", "folder-b", "root-folder", "pack", "handler-folder", "root", "handler"]);
  });

  it("are read whole from files as people save them, and only once", async () => {
    const saved = `\uFEFF---\n${crd("a")}---\n# none\n---\n${crd("b")}---\n`.replaceAll("\n", "\r\n");
    const manifests = await read({ "crds/all.yaml": saved, "copy.yaml": crd("a") });
    expect(manifests).toMatchObject([
      { file: expect.stringMatching(/all\.yaml$/), object: { metadata: { name: "a" }, spec: { scope: "Cluster" } } },
      { object: { metadata: { name: "b" } } },
    ]);
  });

  it("leave a neighbour's other documents alone, however broken", async () => {
    const names = await namesIn({
      "mixed.yaml": `${CONFIG_MAP}---\n${crd("a")}---\n- CustomResourceDefinition\n---\nb: [`,
      "binary.yaml": Uint8Array.of(0xff, 0xfe, 0),
      "folder.yaml/a": "",
    });
    expect(names).toEqual(["a"]);
  });

  it("are refused with file and line when wrong, in conflict, or not CRDs where only CRDs belong", async () => {
    const files = {
      "crds/a.yaml": `${crd("a")}---\n${CONFIG_MAP}`,
      "crds/b.yaml": crd("a", "Namespaced"),
      "crds/c.yaml": crd("").replace("/v1", "/v1beta1"),
      "typo.yaml": `${crd("d")}\tgroup: a`,
    };
    expect(await mistakesOf(read(files))).toEqual([
      "crds/a.yaml:9:7: kind: expected CustomResourceDefinition, found ConfigMap",
      "crds/b.yaml:4:9: metadata.name: a is defined differently in crds/a.yaml; expected it once",
      "crds/c.yaml:1:13: apiVersion: expected apiextensions.k8s.io/v1",
      "crds/c.yaml:4:3: metadata.name: expected a name",
      expect.stringMatching(/^typo.yaml:7:1: Tabs/),
    ]);
  });
});

it("does not guess a scope that is misspelt", async () => {
  expect(await mistakesOf(read({ "crds/a.yaml": crd("a.example.com", "cluster") }))).toEqual([
    "crds/a.yaml:6:10: spec.scope: expected Namespaced or Cluster",
  ]);
});
