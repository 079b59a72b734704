import { afterEach, beforeAll, describe } from "vitest";
import { pack, useScene } from "./scenarios/scene.ts";

useScene();

describe("with default settings", async () => {
  beforeAll(() => pack.restart({}));
  afterEach(() => pack.reset());

  await import("./scenarios/dispatch.ts");
  await import("./scenarios/items.ts");
  await import("./scenarios/jobs.ts");
  await import("./scenarios/visibility.ts");
});

describe("with other settings", async () => {
  await import("./scenarios/requeuing.ts");
  await import("./scenarios/quota.ts");
});
