import type { Command } from "commander";
import type { SteerFlags } from "./steer.ts";

export const STEER_COMMANDS = [
  ["trigger", "run a reconciler now, for one key or all, through NATS_URL"],
  ["pause", "start no more runs of a reconciler, or of one key, until it is resumed"],
  ["resume", "end a pause, and run what has become due meanwhile"],
] as const;

export function addSteerCommands(command: (name: string, description: string) => Command): void {
  for (const [action, description] of STEER_COMMANDS) {
    command(action, description)
      .argument("<function>", "FUNCTION or SERVICE/FUNCTION")
      .argument("[key]", "NAME or NAMESPACE/NAME (default: the whole function)")
      .option("-n, --namespace <name>", "the key's namespace (default for an object: default)")
      .action(async (name: string, key: string | undefined, flags: SteerFlags) =>
        (await import("./steer.ts")).steer(action, [name, key], flags),
      );
  }
}
