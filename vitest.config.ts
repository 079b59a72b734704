import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { frugal } from "./test/support/frugal.ts";
import { LongFilesEarly } from "./test/support/sequencer.ts";

// Loading modules costs more than these tests do, so files share a process: undo every spy, and use no `vi.mock`.
const inMemory = { isolate: false, maxWorkers: 2, restoreMocks: true, testTimeout: 30_000 };

const againstServers = {
  globalSetup: ["test/support/global-setup.ts"],
  // Each file runs its own control plane, and leases are timed: more would starve them on two cores.
  maxWorkers: 3,
  sequence: { groupOrder: 1 },
  testTimeout: 90_000,
  hookTimeout: 120_000,
  expect: { poll: { timeout: 20_000, interval: 100 } },
};

/** What a function can rely on, however it is called. These run in process, and again over HTTP. */
const contract = [
  "test/functions/{apply,echoes,enqueue,secrets,writes}.test.ts",
  "test/dispatcher/queue.test.ts",
  "test/admission/{functions,reading,verdicts}.test.ts",
];

export default defineConfig({
  resolve: {
    alias: [
      { find: /^watchbill$/, replacement: fileURLToPath(new URL("shared/index.ts", import.meta.url)) },
      { find: /^watchbill\/testing$/, replacement: fileURLToPath(new URL("infra/testing/index.ts", import.meta.url)) },
    ],
  },
  test: {
    ...frugal,
    sequence: { sequencer: LongFilesEarly },
    projects: [
      {
        extends: true,
        test: { name: "unit", include: ["{shared,infra,functions,test/fuzz}/**/*.test.ts"], ...inMemory },
      },
      {
        extends: true,
        test: { name: "integration", include: ["test/**/*.test.ts", "!test/fuzz/**"], ...againstServers },
      },
      { extends: true, test: { name: "http", include: contract, env: { TEST_CALLS: "http" }, ...againstServers } },
    ],
  },
});
