#!/usr/bin/env node
import { messageOf } from "../../shared/index.ts";
import { addDeclaredCommands, createProgram } from "./program/index.ts";

const program = createProgram();
try {
  await addDeclaredCommands(program, process.argv.slice(2));
  await program.parseAsync();
} catch (error) {
  console.error(`error: ${messageOf(error)}`);
  process.exitCode = 1;
}
// A function may have left timers or sockets open.
process.stdout.write("", () => process.exit());
