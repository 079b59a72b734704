import { join, relative, resolve } from "node:path";
import { buildImageContext } from "../image/build.ts";
import { readProject } from "../project/project.ts";
import { shellQuote, table } from "./terminal.ts";

export interface BuildFlags {
  config: string;
  out?: string;
}

export async function build({ config, out }: BuildFlags): Promise<void> {
  const project = await readProject(config);
  const folder = resolve(out ?? join(project.directory, ".watchbill", "build"));
  const { bundles } = await buildImageContext(project, folder);
  const rows = bundles.map(({ name, bytes }) => [name, `${Math.ceil(bytes / 1024)} KiB`]);
  process.stdout.write(table(["BUNDLE", "SIZE"], rows));
  console.error(
    `Next: docker build --push --tag REGISTRY/${project.name}:TAG ${shellQuote(relative(".", folder) || ".")}`,
  );
}
