import type { ConfigMap, DesiredOf, Mount } from "watchbill";
import { PART_OF_OPNI } from "../../children.ts";
import { configFile } from "../../mounts.ts";

export type Hyperparameters = Record<string, string | number>;

/** The model that an OpniCluster trains itself. */
export const NULOG = "nulog";
export const NULOG_IS_TAKEN = `a model cannot be named ${NULOG}: OpniCluster has the ConfigMap ${parametersName(NULOG)}`;
const FILE = "hyperparameters.json";

export function parametersName(model: string): string {
  return `opni-${model}-hyperparameters`;
}

export function parametersText(parameters: Hyperparameters = {}): string {
  return JSON.stringify(parameters, Object.keys(parameters).sort(), 2);
}

export function parametersMap(
  model: string,
  parameters: Hyperparameters | undefined,
  labels: Record<string, string>,
): DesiredOf<typeof ConfigMap> {
  const metadata = { name: parametersName(model), labels: { ...PART_OF_OPNI, ...labels } };
  return { metadata, data: { [FILE]: parametersText(parameters) } };
}

export function parametersMount(model: string): Mount {
  return configFile("hyperparameters", parametersName(model), FILE, "/etc/opni");
}
