import { expect, test } from "vitest";
import { wantsOf } from "../budget/applicants.ts";
import type { Quota } from "../budget/ledger.ts";
import type { Amounts, SliceClaim, SubNamespace } from "../kinds.ts";
import { fromAmounts, toAmounts, type Resources } from "../resources.ts";
import { fitTogether, hasPaid } from "./affordability.ts";

const capacity = { cpu: "4", memory: "4Gi", "example.org/gpu": "4" };
const nodeselector = {
  selector: { nodeSelectorTerms: [{ matchExpressions: [{ key: "zone", operator: "Exists" }] }] },
  nodecount: 2,
  resources: {},
};
const claim = (status: object, resources = {}) =>
  ({ metadata: { name: "c" }, spec: { nodeselector: { ...nodeselector, resources } }, status }) as SliceClaim;
const sub = (sliceclaim: string, budget?: Amounts) =>
  ({
    metadata: { uid: "u" },
    spec: { workspace: { sliceclaim } },
    status: { capacity, usage: { budget } },
  }) as SubNamespace;
const quota = (hard: Amounts, grants = {}) =>
  ({ metadata: { annotations: { "edge-net.io/grants": JSON.stringify(grants) } }, spec: { hard } }) as unknown as Quota;

test.each([
  ["cpu", "3", "4"],
  ["requests.cpu", "3", "4"],
  ["limits.memory", "3Gi", "4Gi"],
  ["requests.example.org/gpu", "3", "4"],
])("nodes cost their real capacity under a budget in %s", (name, less, enough) => {
  for (const status of [{ capacity }, { needs: capacity }]) {
    expect([less, enough].map((hard) => fitTogether([claim(status)], quota({ [name]: hard }), []))).toEqual([
      false,
      true,
    ]);
  }
  expect(toAmounts(wantsOf(sub("c"), fromAmounts({ [name]: less })) as Resources)).toEqual({
    ...capacity,
    [name]: enough,
  });
  expect([less, enough].map((paid) => hasPaid(sub("c", { ...capacity, [name]: paid }), capacity))).toEqual([
    false,
    true,
  ]);
});

test("until its nodes are known, a claim costs its limits for each", () => {
  const fits = (hard: string) => fitTogether([claim({}, { limits: { cpu: 2 } })], quota({ "limits.cpu": hard }), []);
  expect(["3", "4"].map(fits)).toEqual([false, true]);
});

test("a share counts as room if it is for the claim, or its SubNamespace is gone", () => {
  const granted = quota({ cpu: "0" }, { u: { name: "w", child: "w-1", serial: 1, offer: capacity } });
  const fitsBeside = (subs: SubNamespace[]) => fitTogether([claim({ capacity })], granted, subs);
  expect([[sub("c")], [], [sub("other")]].map(fitsBeside)).toEqual([true, true, false]);
});
