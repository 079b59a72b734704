import { Option, type Command } from "commander";
import type { DeadLetterFlags } from "../dead-letters.ts";
import type { SteerFlags } from "../steer.ts";
import { command, examples, printing } from "./options.ts";

export const STEER_COMMANDS = [
  ["trigger", "run a reconciler now, for one key or all"],
  ["pause", "start no more runs of a reconciler, or of one key, until it is resumed"],
  ["resume", "end a pause, and run what has become due meanwhile"],
] as const;

export function addOperatingCommands(program: Command): void {
  printing(program, "status", "show watches, lag, queues and failing keys").action(
    async (flags: { config: string; output?: "json" }) => (await import("../status.ts")).status(flags),
  );

  for (const [action, description] of STEER_COMMANDS) {
    command(program, action, description)
      .argument("<function>", "FUNCTION or SERVICE/FUNCTION")
      .argument("[key]", "NAME or NAMESPACE/NAME (default: the whole function)")
      .option("-n, --namespace <name>", "the key's namespace (default for an object: default)")
      .addHelpText("after", examples(`${action} website`, `${action} website docs -n shop`))
      .action(async (name: string, key: string | undefined, flags: SteerFlags) =>
        (await import("../steer.ts")).steer(action, [name, key], flags),
      );
  }

  printing(program, "dead-letters", "list the events that sinks gave up on")
    .argument("[sink]", "only this sink's")
    .addOption(new Option("--redeliver", "try each once more, oldest first").conflicts(["discard", "output"]))
    .addOption(new Option("--discard", "delete them for good").conflicts("output"))
    .action(async (sink: string | undefined, flags: DeadLetterFlags) =>
      (await import("../dead-letters.ts")).deadLetters(sink, flags),
    );
}
