import type { Readable } from "node:stream";
import { Refusal } from "./refusal.ts";

/** Reads a whole body. One that is too long is refused as soon as that is known, and the connection stays usable. */
export function readBody(body: Readable, declaredLength: unknown, mostBytes: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const refuse = (): void => reject(new Refusal(413, `a body may have at most ${mostBytes} bytes`));
    body.on("error", reject);
    if (Number(declaredLength) > mostBytes) return refuse();
    const chunks: Buffer[] = [];
    let size = 0;
    body.on("data", (chunk: Buffer) => ((size += chunk.length) > mostBytes ? refuse() : chunks.push(chunk)));
    body.on("end", () => resolve(chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks)));
  });
}
