import { expect, test } from "vitest";
import { checkConvergence, fixture } from "watchbill/testing";
import { ReferenceRule } from "./kinds.ts";
import report from "./reference-rule.ts";

const pointingAt = (apiVersion: string, kind: string) => ({
  from: [{ apiVersion: "apps/v1", kind: "Deployment", base: "spec.template.spec" }],
  references: [{ path: "containers[].envFrom[].secretRef", nameField: "name", to: [{ apiVersion, kind }] }],
});

test("a rule is reported on while its target is not served, and again once it is mended", async () => {
  await checkConvergence(report, {
    crds: [new URL("crds", import.meta.url)],
    objects: [fixture(ReferenceRule, { metadata: { name: "rule" }, spec: pointingAt("example.com/v1", "Vault") })],
    async scenario(simulation) {
      const ready = async () => (await simulation.get(ReferenceRule, "rule"))?.status?.conditions?.[0]?.status;
      await simulation.advance(30_000);
      expect(await ready()).toBe("False");
      await simulation.patch(ReferenceRule, "rule", { spec: pointingAt("v1", "Secret") });
      await simulation.settle();
      expect(await ready()).toBe("True");
    },
  });
});
