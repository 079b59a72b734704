import { expect, test } from "vitest";
import type { Context, Kind } from "watchbill";
import { eligibilityOf } from "./eligibility.ts";
import { LABELS } from "./labels.ts";
import slices from "./slices/slice.ts";

type Objects = Record<string, object>;

/** A cache that lags exactly so, which no real one does on request. Objects go by their kind. */
function contextWith(cached: Objects, live: Objects) {
  const deleted: string[] = [];
  const ctx = {
    get: async ({ kind }: Kind, _: unknown, options?: { live?: boolean }) => (options?.live ? live : cached)[kind],
    delete: async ({ kind }: Kind) => deleted.push(kind),
  };
  return { ctx: ctx as unknown as Context, deleted };
}

test("a namespace that the cache lacks is still its tenant's", async () => {
  const labels = { [LABELS.tenant]: "lab", [LABELS.tenantUid]: "t", [LABELS.clusterUid]: "cluster" };
  const { ctx } = contextWith(
    {},
    {
      Namespace: { metadata: { uid: "cluster", labels } },
      Tenant: { metadata: { uid: "t" }, spec: { enabled: true } },
    },
  );
  expect(await eligibilityOf(ctx, "lab")).toMatchObject({ eligible: true });
});

test.each([
  ["2999-01-01T00:00:00Z", []],
  ["2020-01-01T00:00:00Z", ["Slice"]],
])("a slice whose cached claim has expired goes by the stored expiry, %s", async (stored, expected) => {
  const claim = (expiry: string) => ({ SliceClaim: { metadata: { uid: "c" }, spec: { slicename: "s", expiry } } });
  const { ctx, deleted } = contextWith(claim("2020-01-01T00:00:00Z"), claim(stored));
  const nodeSelectorTerms = [{ matchExpressions: [{ key: "zone", operator: "Exists" }] }];
  const nodeselector = { selector: { nodeSelectorTerms }, nodecount: 1, resources: {} };
  const slice = {
    metadata: { name: "s" },
    spec: { nodeselector, claimref: { namespace: "lab", name: "c", uid: "c" } },
  };
  await slices.reconcile(slice as never, ctx as never);
  expect(deleted).toEqual(expected);
});
