import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { CANARY } from "../project/terms.ts";
import type { Violation } from "./history.ts";

const FORMS = [CANARY, btoa(CANARY)];

/** G6. Searches these files, and all files in these folders, if they have changed since a time. */
export async function leaksIn(paths: string[], since: number): Promise<Violation[]> {
  const leaks: Violation[] = [];
  for (const path of paths) {
    // NATS removes files as it goes.
    const info = await stat(path).catch(() => undefined);
    if (info?.isDirectory()) {
      const names = await readdir(path).catch(() => []);
      leaks.push(
        ...(await leaksIn(
          names.map((name) => join(path, name)),
          since,
        )),
      );
    } else if (info && info.mtimeMs >= since) {
      const content = await readFile(path).catch(() => Buffer.alloc(0));
      const at = Math.max(...FORMS.map((form) => content.indexOf(form)));
      const evidence = [content.toString("latin1", Math.max(0, at - 300), at + 100)];
      if (at >= 0) leaks.push({ rule: "G6", what: `${path} holds secret data`, evidence });
    }
  }
  return leaks;
}
