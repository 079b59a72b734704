import { normalize } from "node:path/posix";
import { formatKey, hashOf, type Key } from "watchbill";
import { Problem } from "./syntax.ts";

export const MOUNTED_AT = "/fluentd/secret";

/** One value of a Secret in base64, or undefined if it cannot be read. */
export type SecretLookup = (secret: Key, key: string) => string | undefined;

interface Source {
  secretKeyRef?: { name?: unknown; key?: unknown };
}

const NAME = /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/;
const KEY = /^[\w.-]+$/;
const LONGEST_FILE_NAME = 253;

/** The files of all namespaces lie in one folder, so only `mountFrom` may lead there. Gives the text back. */
export function refuseMountedPaths(text: string, path: string): string {
  if (!normalize(`/${text}`).includes(MOUNTED_AT)) return text;
  throw new Problem(`${path} may not name ${MOUNTED_AT}: use mountFrom`);
}

/** Resolves secret-valued fields, and gathers the files that they need. */
export class SecretFields {
  readonly #names = new Map<string, string>();

  constructor(private readonly lookup: SecretLookup) {}

  /** The text of the parameter. A file that it names is added to `files`. */
  resolve(field: unknown, path: string, namespace: string, files: Map<string, string>): string {
    const { value, valueFrom, mountFrom } = field as { value?: unknown; valueFrom?: Source; mountFrom?: Source };
    if (typeof value === "string" && value) return refuseMountedPaths(value, path);
    const { name, key } = (valueFrom ?? mountFrom)?.secretKeyRef ?? {};
    if (typeof name !== "string" || typeof key !== "string" || !NAME.test(name) || !KEY.test(key)) {
      throw new Problem(`${path} needs a value, or in valueFrom or mountFrom a secretKeyRef with a name and a key`);
    }
    const secret = { namespace, name };
    const content = this.lookup(secret, key);
    if (content === undefined) throw new Problem(`${path}: cannot read the key ${key} of Secret ${formatKey(secret)}`);
    if (valueFrom) return refuseMountedPaths(Buffer.from(content, "base64").toString(), path);
    const file = this.#fileFor(namespace, name, key);
    files.set(file, content);
    return `${MOUNTED_AT}/${file}`;
  }

  /** Two namespaces can spell the same name, as `a-b` with `c` and `a` with `b-c` do. Neither may get the other's. */
  #fileFor(...parts: string[]): string {
    const [usual, source] = [parts.join("-"), parts.join("/")];
    if (!this.#names.has(usual)) this.#names.set(usual, source);
    return this.#names.get(usual) === source && usual.length <= LONGEST_FILE_NAME ? usual : hashOf(source);
  }
}
