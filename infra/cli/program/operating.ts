import { Option, type Command } from "commander";
import type { DeadLetterFlags } from "../dead-letters.ts";
import { printing } from "./options.ts";

export function addOperatingCommands(program: Command): void {
  printing(program, "status", "show watches, lag, queues and failing keys").action(
    async (flags: { config: string; output?: "json" }) => (await import("../status.ts")).status(flags),
  );

  printing(program, "dead-letters", "list the events that sinks gave up on")
    .argument("[sink]", "only this sink's")
    .addOption(new Option("--redeliver", "try each once more, oldest first").conflicts(["discard", "output"]))
    .addOption(new Option("--discard", "delete them for good").conflicts("output"))
    .action(async (sink: string | undefined, flags: DeadLetterFlags) =>
      (await import("../dead-letters.ts")).deadLetters(sink, flags),
    );
}
