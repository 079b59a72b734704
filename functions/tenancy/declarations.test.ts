import { expect, test } from "vitest";
import { Secret, type Reconciler } from "watchbill";
import { protectedSubNamespace } from "./admission/protection.ts";
import { subNamespace } from "./admission/subnamespace.ts";
import contribution from "./node-contribution/index.ts";
import { settings } from "./settings.ts";

// Deployed functions have rights of their own, which one process for the whole pack cannot show.

test("admission declares what it lists, and may read no Secret", () => {
  expect(protectedSubNamespace.reads.map(({ kind }) => kind)).toContain("SubNamespace");
  expect(subNamespace.reads.map(({ kind }) => kind)).not.toContain("Secret");
});

test("contributions reach Secrets only in kube-system and their own namespace", () => {
  const declared = contribution.declare(settings.parse({ nodes: { namespace: "fleet" } }))[""] as Reconciler;
  const onSecrets = declared.permissions?.filter(({ resources }) => resources.includes("secrets"));
  expect(onSecrets?.map(({ namespace }) => namespace)).toEqual(["kube-system", "fleet"]);
  expect(declared.writes.filter(({ kind }) => kind === Secret)).toMatchObject([
    { only: [{ namespace: "fleet", name: "node-ssh-key" }] },
  ]);
});
