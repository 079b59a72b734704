import { defineConfig } from "vitest/config";

const REMOVAL = "scenarios/removal.scenario.ts";

const shared = {
  // The files share one installation, and some of them disturb it.
  fileParallelism: false,
  testTimeout: 600_000,
  hookTimeout: 600_000,
  expect: { poll: { timeout: 120_000, interval: 500 } },
};

// The files do not end in .test.ts, which keeps them out of `npm test`.
export default defineConfig({
  test: {
    root: import.meta.dirname,
    globalSetup: ["global-setup.ts"],
    reporters: ["verbose"],
    cache: false,
    projects: [
      {
        test: {
          ...shared,
          name: "installed",
          include: ["scenarios/*.scenario.ts"],
          exclude: [REMOVAL],
          sequence: { groupOrder: 1 },
        },
      },
      { test: { ...shared, name: "last", include: [REMOVAL], sequence: { groupOrder: 2 } } },
    ],
  },
});
