import { once } from "node:events";
import { join } from "node:path";
import { expect, it } from "vitest";
import { projectFolder } from "../../test/support/project-folder.ts";
import { ending, forkTethered } from "./tether.ts";

const SPINNER = `
  require("node:child_process").spawn("sleep", ["60"], { stdio: "inherit" });
  process.once("message", (bytes) => process.send(bytes, () => { for (;;); }));`;

it("ends a forked module that spins, and its children, once our end of the tether closes", async () => {
  const child = forkTethered(join(projectFolder({ "main.cjs": SPINNER }), "main.cjs"), [], process.env);
  // Its child holds this pipe too.
  const closed = once(child.stdout!.resume(), "close");
  child.send(Uint8Array.of(7));
  expect(await once(child, "message")).toContainEqual(Uint8Array.of(7));
  child.stdin!.destroy();
  expect(await ending(child)).toBe("SIGKILL");
  await closed;
}, 30_000);
