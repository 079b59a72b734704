import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { Project, Shoot } from "../../functions/references/gardener/kinds.ts";
import { packageRoot } from "../../infra/project/own-package.ts";
import { defineKind, Namespace } from "../../shared/index.ts";
import { watchbill } from "../support/replica.ts";
import { containing, standInForGardener } from "./fixtures.ts";
import { usePack } from "./pack.ts";
import { ALLOWED, denied } from "./users.ts";

/** Gardener 1.64's own `example/` manifests, where they lie beside this repository. */
const FOLDER = join(packageRoot, "../shared/samples/gardener");

function sample(file: string) {
  const text = readFileSync(join(FOLDER, file), "utf8")
    .replace("<some-image-name>", "ubuntu")
    .replace("<some-image-version>", "18.04.201906170")
    .replace(/<[\w-]+-config>/g, "{}")
    .replace(/<[\w-]+>/g, "local")
    .replace(/base64\(([^)]*)\)/g, (_, plain) => btoa(plain));
  return parse(text);
}

describe.runIf(existsSync(FOLDER))("Gardener's sample manifests", () => {
  const pack = usePack({ settings: { ruleSets: ["gardener"] }, prepare: standInForGardener });

  test("are admitted in order and not before, and leave nothing dangling", async () => {
    const shoot = sample("90-shoot.yaml");
    await expect
      .poll(() => pack.alice.tryCreate(Shoot, shoot.metadata, shoot))
      .toMatchObject(denied(containing("CloudProfile cloudprofile1 not found")));

    await pack.given(Namespace, "garden-trial");
    const files = readdirSync(FOLDER).filter(
      (file) => file.endsWith(".yaml") && !file.includes("namespace-garden-dev"),
    );
    for (const file of files.sort()) {
      const object = sample(file);
      expect(await pack.alice.create(defineKind(object), object.metadata, object), file).toMatchObject(ALLOWED);
    }
    expect((await pack.kube.get(Shoot, shoot.metadata))?.metadata.annotations).toMatchObject({
      "gardener.cloud/created-by": "alice",
    });
    expect((await pack.kube.get(Project, "dev"))?.spec?.members?.at(-1)).toMatchObject({
      name: "john.doe@example.com",
      roles: ["owner"],
    });
    expect(JSON.parse(await watchbill(pack.cluster, "references", "-o", "json"))).toEqual([]);
  });
});
