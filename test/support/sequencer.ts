import { BaseSequencer, type TestSpecification } from "vitest/node";

/** Files that take a minute or more, which their size does not show. One that began last would leave a core idle. */
const LONG = [
  "package/package",
  "faults/short-run",
  "deploy/lifecycle",
  "faults/crashes",
  "batch/scenarios",
  "faults/data-loss",
  "faults/nats-cluster",
  "batch/faults",
  "cli/dev",
  "ownership/collector",
  "observability/logging/logging",
  "admission/reading",
  "tenancy/pack",
  "deploy/providers",
  "serve/calls",
  "admission/command",
  "batch/clusters",
  "faults/poison",
  "observability/core/core",
  "observability/ai/ai",
];

const isLong = ({ moduleId }: TestSpecification) => LONG.some((name) => moduleId.endsWith(`/test/${name}.test.ts`));

/** Begins the long files early, but beside short ones, so that the heaviest do not all run at once. */
export class LongFilesEarly extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const sorted = await super.sort(files);
    const units = sorted.filter(({ project }) => project.name === "unit");
    const others = sorted.filter(({ project }) => project.name !== "unit");
    const long = others.filter(isLong);
    const short = others.filter((file) => !isLong(file));
    return [...units, ...long.flatMap((file) => [file, ...short.splice(0, 2)]), ...short];
  }
}
