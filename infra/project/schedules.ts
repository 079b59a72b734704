import { messageOf } from "../../shared/index.ts";
import { cronOf } from "../dispatcher/cron.ts";
import type { Mistake } from "./mistakes.ts";
import type { Project } from "./project.ts";
import type { Service } from "./service.ts";

export async function findBadSchedules(project: Project, service: Service): Promise<Mistake[]> {
  const mistakes: Mistake[] = [];
  for (const { name, entry = name, definition } of service.functions) {
    await cronOf(definition).catch((error: unknown) => {
      const { pack } = project.functions.find((fn) => fn.name === entry) ?? {};
      const path = pack ? ["packs", pack] : ["functions", entry];
      mistakes.push(project.source.mistakeAt(path, `function "${name}": ${messageOf(error)}`, "key"));
    });
  }
  return mistakes;
}
