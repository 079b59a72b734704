import { readFile, stat } from "node:fs/promises";
import { messageOf } from "../../shared/index.ts";
import { projectError } from "./mistakes.ts";

/** Reads UTF-8 text, less any byte-order mark. Whatever stands in the way becomes a ProjectError. */
export async function readTextFile(file: string, maxMiB: number): Promise<string> {
  try {
    const stats = await stat(file);
    if (!stats.isFile()) throw new Error("expected a file");
    checkSize(stats.size, maxMiB);
    return decode(await readFile(file));
  } catch (error) {
    throw projectError([{ file, message: explain(error) }]);
  }
}

/** The same for a pipe, which messages call `file`. */
export async function readTextStream(file: string, stream: AsyncIterable<Buffer>, maxMiB: number): Promise<string> {
  try {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of stream) {
      checkSize((size += chunk.length), maxMiB);
      chunks.push(chunk);
    }
    return decode(Buffer.concat(chunks));
  } catch (error) {
    throw projectError([{ file, message: explain(error) }]);
  }
}

function checkSize(bytes: number, maxMiB: number): void {
  if (bytes > maxMiB * 2 ** 20) throw new Error(`expected a file of at most ${maxMiB} MiB`);
}

function decode(bytes: Uint8Array): string {
  return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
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
