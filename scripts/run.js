import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import process from "node:process";

const FORWARDED_SIGNALS = ["SIGINT", "SIGTERM"];

/** Runs one step with its output on standard error. If it fails or is interrupted, this process exits likewise. */
export async function run(program, args) {
  const child = spawn(program, args, { stdio: ["ignore", 2, 2] });
  let interruption;
  const forward = (signal) => child.kill((interruption = signal));
  for (const signal of FORWARDED_SIGNALS) process.on(signal, forward);
  const [code, endedBy] = await once(child, "exit");
  for (const signal of FORWARDED_SIGNALS) process.off(signal, forward);

  const signal = interruption ?? endedBy;
  if (signal) process.exit(128 + constants.signals[signal]);
  if (code !== 0) process.exit(code);
}
