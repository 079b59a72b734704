import { pause, resume, trigger } from "../steering/steer.ts";
import { findTarget } from "../steering/target.ts";
import { optionalProject } from "./declared.ts";
import { printable } from "./terminal.ts";
import { withBus } from "./with-bus.ts";

const ACTIONS = { trigger, pause, resume };

export interface SteerFlags {
  config: string;
  namespace?: string;
}

export async function steer(
  action: keyof typeof ACTIONS,
  [name, key]: [string, string | undefined],
  { config, namespace }: SteerFlags,
): Promise<void> {
  const service = name.includes("/") ? undefined : (await optionalProject(config))?.name;
  await withBus(async (bus) => {
    console.log(printable(await ACTIONS[action](await findTarget(bus, { function: name, key, namespace, service }))));
  });
}
