import { Option, type Command } from "commander";
import { amount } from "../amount.ts";
import { DEFAULT_CONFIG } from "../environment.ts";

export const portNumber: (text: string) => number = amount("a port number", undefined, [0, 65535]);

export function command(program: Command, name: string, description: string): Command {
  return program.command(name).description(description).option("--config <file>", "the project", DEFAULT_CONFIG);
}

export function longRunning(
  program: Command,
  name: string,
  description: string,
  port = new Option("--port <number>", "serve /healthz, /readyz and /metrics (0: any free port)"),
): Command {
  const levels = ["debug", "info", "warn", "error"];
  return command(program, name, description)
    .addOption(port.argParser(portNumber))
    .addOption(new Option("--log-level <level>", "the least level to log").choices(levels).default("info"));
}

export function printing(program: Command, name: string, description: string): Command {
  const output = new Option("-o, --output <format>", "print data instead of tables").choices(["json"]);
  return command(program, name, description).addOption(output);
}

/** For `addHelpText("after", …)`: the arguments of each example. */
export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  watchbill ${line}`).join("\n")}`;
}
