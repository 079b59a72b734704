import type { Crd, Version } from "./crds.ts";
import { pascalCase } from "./source-text.ts";

const MAX_LENGTH = 64;

/** Hands out the names of one module, each once. */
export class Names {
  /** With how often each was asked for. */
  readonly #taken: Map<string, number>;

  constructor(reserved: readonly string[]) {
    this.#taken = new Map(reserved.map((name) => [name, 1]));
  }

  claim(wanted: string): string {
    const earlier = this.#taken.get(wanted) ?? 0;
    this.#taken.set(wanted, earlier + 1);
    return earlier === 0 ? wanted : this.claim(`${wanted}_${earlier + 1}`);
  }

  /** Names a type for the fields that lead to it, less the outer ones if that gets long. */
  claimField(kind: string, fields: readonly string[], suffix = ""): string {
    let path = "";
    for (const field of fields.toReversed()) {
      const word = pascalCase(field.slice(0, MAX_LENGTH)) || "Field";
      if (path && kind.length + word.length + path.length > MAX_LENGTH) break;
      path = word + path;
    }
    return this.claim(kind + path + suffix);
  }

  /** The stored version has the kind's name, and others add theirs. Kinds of one name start with their groups. */
  claimKinds(crds: readonly Crd[]): { name: string; crd: Crd; version: Version }[] {
    const spellings = ({ group, kind }: Crd): string[] =>
      ["", group.split(".")[0], group].map((prefix) => pascalCase(`${prefix} ${kind}`).replace(/^\d/, "Group$&"));
    const uses = new Map(this.#taken);
    for (const name of crds.flatMap(spellings)) uses.set(name, (uses.get(name) ?? 0) + 1);

    const kinds = crds.map((crd) => {
      const choices = spellings(crd);
      return { crd, base: this.claim(choices.find((name) => uses.get(name) === 1) ?? choices.at(-1)!) };
    });
    return kinds.flatMap(({ crd, base }) =>
      crd.versions.map((version) => {
        const isPlain = crd.versions.find(({ storage }) => storage) === version || crd.versions.length === 1;
        return { name: isPlain ? base : this.claim(base + pascalCase(version.name)), crd, version };
      }),
    );
  }
}
