import { join } from "node:path";
import { expect, test } from "vitest";
import { mistakesOf, projectFolder } from "../../test/support/project-folder.ts";
import { loadService } from "./load.ts";
import { readProject } from "./project.ts";

test("a bad schedule is a mistake at its function", async () => {
  const folder = projectFolder({
    "serverless.yml": "service: shop\nfunctions:\n  report:\n    handler: report.ts\n",
    "report.ts": `import { reconciler } from "watchbill";
      export default reconciler({ schedule: "0 0 30 2 *", reconcile() {} });`,
  });
  expect(await mistakesOf(loadService(await readProject(join(folder, "serverless.yml"))))).toEqual([
    expect.stringMatching(/^serverless.yml:3:3: functions.report: .*the schedule "0 0 30 2 \*" never comes/),
  ]);
});
