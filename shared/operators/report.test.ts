import { expect, test, vi } from "vitest";
import { ApiError, TerminalError } from "../errors.ts";
import { WaitingError, withReport } from "./report.ts";

function runFailing(error: Error) {
  const setStatus = vi.fn(async () => {});
  const reconcile = withReport<any, unknown>(
    ({ state }) => ({ state }),
    async (_object, _ctx, report) => {
      await report.attempt(() => Promise.reject(error));
      return { requeueAfter: 60_000 };
    },
  );
  return { setStatus, ended: reconcile({ metadata: { generation: 1 } }, { setStatus } as never) };
}

test.for([
  [new WaitingError("later"), "Working"],
  [new TerminalError("wrong"), "Error"],
] as const)("a step that ends in %s leaves the run its timer", async ([error, state]) => {
  const { setStatus, ended } = runFailing(error);
  await expect(ended).rejects.toMatchObject({ name: error.name, requeueAfter: 60_000 });
  expect(setStatus).toHaveBeenCalledWith({ state, observedGeneration: 1, unsupported: null });
});

test("a conflict is thrown on, and leaves the status alone", async () => {
  const { setStatus, ended } = runFailing(new ApiError(409, "Conflict", "moved on"));
  await expect(ended).rejects.toMatchObject({ code: 409 });
  expect(setStatus).not.toHaveBeenCalled();
});
