import { readFile, stat } from "node:fs/promises";
import { messageOf } from "../loops/supervise.ts";
import { projectError } from "./mistakes.ts";

/** Reads UTF-8 text, less any byte-order mark. Whatever stands in the way becomes a ProjectError. */
export async function readTextFile(file: string, maxMiB: number): Promise<string> {
  try {
    const stats = await stat(file);
    if (!stats.isFile()) throw new Error("expected a file");
    if (stats.size > maxMiB * 2 ** 20) throw new Error(`expected a file of at most ${maxMiB} MiB`);
    return new TextDecoder("utf-8", { fatal: true }).decode(await readFile(file));
  } catch (error) {
    throw projectError([{ file, message: explain(error) }]);
  }
}

function explain(error: unknown): string {
  switch ((error as NodeJS.ErrnoException).code) {
    case "ENOENT":
      return "no such file";
    case "ERR_ENCODING_INVALID_ENCODED_DATA":
      return "expected UTF-8 text; save the file with that encoding";
    default:
      return messageOf(error);
  }
}
