import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { projectFolder } from "../../test/support/project-folder.ts";
import { withCompiler } from "../project/bundle.ts";
import { Sources } from "./sources.ts";

const CRD = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: { name: a.example.com }\n";

it("compiles only what a save has touched, runs nothing, and tells a change from a mere save", () =>
  withCompiler(async () => {
    const folder = projectFolder({
      "serverless.yml": "service: shop\nfunctions:\n  a: { handler: a.ts }\n  b: { handler: b.ts }\n",
      "a.ts": 'import "./lib/one.ts";',
      "b.ts": 'throw new Error("ran");',
      "lib/one.ts": "console.log(1);",
    });
    const sources = new Sources(join(folder, "serverless.yml"));
    const save = (name: string, text: string) => (writeFileSync(join(folder, name), text), sources.read());
    // Files that were written during the first look are compiled once more.
    await sources.read();
    const first = await sources.read();
    expect(sources.folders).toContainEqual(expect.stringMatching(/lib$/));

    const edited = await save("lib/one.ts", "console.log(22);");
    expect(edited.bundles.map(({ code }, at) => code === first.bundles[at]!.code)).toEqual([false, true]);
    expect(edited.content).not.toBe(first.content);

    await expect(save("a.ts", 'import "./gone.ts";')).rejects.toThrow(/a\.ts:1:8: .*Could not resolve/);
    await expect(sources.read()).rejects.toThrow("Could not resolve");
    expect((await save("a.ts", 'import "./lib/one.ts";')).content).toBe(edited.content);
    expect((await save("compose.yaml", "services: {}")).content).toBe(edited.content);
    expect((await save("crd.yaml", CRD)).content).not.toBe(edited.content);
    rmSync(join(folder, "crd.yaml"));
    expect((await sources.read()).content).toBe(edited.content);

    const scoped = "service: shop\nnamespaces: [n]\nfunctions:\n  a: { handler: a.ts }\n  b: { handler: b.ts }\n";
    expect((await save("serverless.yml", scoped)).content).not.toBe(edited.content);
  }));
