import { fileURLToPath } from "node:url";
import { ESLint } from "eslint";
import tseslint from "typescript-eslint";
import { describe, expect, it } from "vitest";

const cwd = fileURLToPath(new URL("..", import.meta.url));
// The snippets are not on disk, so the compiler has no types for them.
const eslint = new ESLint({ cwd, overrideConfig: tseslint.configs.disableTypeChecked });

async function brokenRules(filePath, code) {
  const [{ messages }] = await eslint.lintText(code, { filePath });
  return messages.map(({ ruleId, message }) => ruleId ?? message);
}

describe("the linter", () => {
  it.each([
    ["functions/batch/a.ts", 'import "../../shared/index.ts";'],
    ["functions/batch/a.ts", 'import "../../infra/nats/bus.ts";'],
    ["functions/batch/a.ts", 'import "../tenancy/tenant.ts";'],
    ["functions/batch/a.ts", 'import "./../batch-two/a.ts";'],
    ["functions/batch/a.ts", 'import "watchbill/connect";'],
    ["functions/batch/a.ts", 'await import("../../shared/errors.ts");'],
    ["functions/batch/a.ts", 'import "../../test/support/cluster.ts";'],
    ["shared/kinds/a.ts", 'export * from "../../infra/nats/bus.ts";'],
    ["shared/kinds/a.ts", 'export type { A } from "../../functions/batch/a.ts";'],
    ["shared/a.ts", 'export type A = import("../infra/a.ts").A;'],
    ["infra/host/a.ts", 'import "../../functions/tenancy/tenant.ts";'],
    ["infra/host/a.test.ts", 'import "../../functions/tenancy/tenant.ts";'],
  ])("keeps the layers apart in %s: %s", async (file, code) => {
    expect(await brokenRules(file, code)).toEqual(["watchbill/layers"]);
  });

  it.each([
    ["infra/host/a.ts", 'import "nats";'],
    ["infra/host/a.ts", 'export type { Msg } from "nats";'],
    ["infra/nats/a.ts", 'import "undici";'],
    ["infra/host/a.ts", 'await import("@kubernetes/client-node/dist/config.js");'],
    ["functions/batch/a.ts", 'export { KubeConfig } from "@kubernetes/client-node";'],
    ["shared/a.ts", 'import "pino";'],
  ])("keeps a library behind its module in %s: %s", async (file, code) => {
    expect(await brokenRules(file, code)).toEqual(["watchbill/confined-libraries"]);
  });

  it.each([
    ["functions/batch/admit/a.ts", 'import "watchbill"; import "zod"; import "node:util"; import "../kinds.ts";'],
    ["shared/kinds/a.ts", 'import "../functions/context.ts";'],
    ["shared/kinds/a.ts", 'export type { V1Pod } from "@kubernetes/client-node";'],
    ["infra/host/a.ts", 'import "../../shared/functions/context.ts"; import "../nats/bus.ts";'],
    ["infra/nats/a.ts", 'import "nats";'],
    ["infra/local/a.ts", 'import "nats";'],
    ["infra/kube/a.ts", 'import "undici"; import "@kubernetes/client-node";'],
    ["infra/telemetry/a.ts", 'import "pino";'],
    ["infra/host/a.test.ts", 'import "nats"; import "undici"; import "../../test/support/cluster.ts";'],
  ])("allows in %s: %s", async (file, code) => {
    expect(await brokenRules(file, code)).toEqual([]);
  });

  it("asks for return types and handled promises in source, but not in tests", async () => {
    const rulesFor = async (file) => (await new ESLint({ cwd }).calculateConfigForFile(file)).rules;
    for (const rule of ["no-floating-promises", "explicit-function-return-type"]) {
      expect((await rulesFor("infra/a.ts"))[`@typescript-eslint/${rule}`][0]).toBe(2);
      expect((await rulesFor("infra/a.test.ts"))[`@typescript-eslint/${rule}`]).toBeUndefined();
    }
  });
});
