import { describe } from "vitest";
import { usePack } from "./pack.ts";

usePack();

// Each of these tests has names of its own. A number in a title is that of an acceptance scenario.
describe.concurrent("side by side", async () => {
  await import("./scenarios/tenant.ts");
  await import("./scenarios/tenant-ending.ts");
  await import("./scenarios/quota.ts");
  await import("./scenarios/subnamespace.ts");
  await import("./scenarios/inheritance.ts");
  await import("./scenarios/slices.ts");
  await import("./scenarios/contribution.ts");
  await import("./scenarios/admission.ts");
  await import("./scenarios/governance.ts");
});

describe("alone", async () => {
  await import("./scenarios/cluster-wide.ts");
});
