import { expect, it } from "vitest";
import { crdOf } from "../../../test/types/crds.ts";
import { KindTable } from "./kind-table.ts";

it("does not guess a scope that is misspelt", () => {
  expect(() => new KindTable([crdOf("Cart", {}, { scope: "cluster" })])).toThrow(
    'the CRD of Cart: spec.scope must be Namespaced or Cluster, not "cluster"',
  );
});
