import type { StandardSchemaV1 } from "@standard-schema/spec";
import { DeclarationError } from "../errors.ts";
import type { Discovered, ReadContext } from "./reading.ts";

/** What the user typed. */
export interface Invocation {
  args: readonly string[];
  /** From `-n`. */
  namespace: string | undefined;
}

/** Every read is live, with the rights of the user's kubeconfig. */
export interface CommandContext<Settings = unknown> extends ReadContext<Settings> {
  /** The namespace of the kubeconfig's context, or `default`. */
  readonly defaultNamespace: string;
  /** Understands a kind as kubectl does: `Deployment`, `deploy`, `deployments.apps`. Throws if there is none. */
  kindNamed(name: string): Promise<Discovered>;
}

/** What a command found. Watchbill prints it, and keeps text from the cluster from steering the terminal. */
export interface Report {
  /** For `-o json`. */
  data: unknown;
  tables: readonly { headings: string[]; rows: (string | number)[][] }[];
  /** Said on standard error when no table has a row. */
  ifEmpty?: string;
  /** Why the report is incomplete. They go to standard error, and make the exit code 1. */
  errors?: readonly string[];
}

export interface Command<Settings = unknown> {
  type: "command";
  /** Checks and types the settings of the command's pack, as the user's project gives them. */
  settings?: StandardSchemaV1<unknown, Settings>;
  run(this: void, invocation: Invocation, ctx: CommandContext<Settings>): Report | Promise<Report>;
}

/**
 * Declares a subcommand of `watchbill` that reads the cluster. Name its file under `commands` in serverless.yml.
 *
 * @example
 * export default command({
 *   async run({ namespace }, ctx) {
 *     const names = (await ctx.list(Widget, { namespace })).map(({ metadata }) => metadata.name);
 *     return { data: names, tables: [{ headings: ["NAME"], rows: names.map((name) => [name]) }] };
 *   },
 * });
 */
export function command<Settings = unknown>(declaration: Omit<Command<Settings>, "type">): Command<Settings> {
  if (typeof declaration.run !== "function") throw new DeclarationError("a command needs a run function");
  return { ...declaration, type: "command" };
}
