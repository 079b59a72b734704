import { messageOf } from "../loops/supervise.ts";
import { Bus } from "../nats/bus.ts";
import { pause, resume, trigger } from "../steering/steer.ts";
import { findTarget } from "../steering/target.ts";
import { optionalProject } from "./declared.ts";
import { natsUrl } from "./environment.ts";
import { printable } from "./terminal.ts";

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
  const bus = await Bus.connect(natsUrl());
  try {
    console.log(printable(await ACTIONS[action](await findTarget(bus, { function: name, key, namespace, service }))));
  } catch (cause) {
    throw new Error(printable(messageOf(cause)), { cause });
  } finally {
    await bus.close();
  }
}
