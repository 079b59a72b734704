import { fromSecret, type EnvVar } from "watchbill";

/** Kubernetes' own syntax: an escaped dollar, or a reference to an earlier variable. */
const SYNTAX = /(\$\$|\$\([^)]*\))/;

/** Moves the values of variables into one Secret, since a workload's own text is cached and widely readable. */
export class PrivateEnv {
  readonly content: Record<string, string> = {};

  constructor(readonly secret: string) {}

  /** Variables that give a container the same value. The last has the original's name, and needs those before it. */
  hide(name: string, value: string): EnvVar[] {
    // Texts, with a reference between each two.
    const pieces = [""];
    for (const [at, token] of value.split(SYNTAX).entries()) {
      if (at % 2 === 1 && token !== "$$") pieces.push(token, "");
      else pieces.push(pieces.pop() + (at % 2 === 1 ? "$" : token));
    }
    if (pieces.length === 1) return [this.#store(pieces.join(""), name)];

    // A Secret's value is never expanded, so the references stay outside, between variables for the texts.
    const texts: EnvVar[] = [];
    const joined = pieces.map((piece, at) => {
      if (at % 2 === 1 || !piece) return piece;
      const text = this.#store(piece);
      texts.push(text);
      return `$(${text.name})`;
    });
    return [...texts, { name, value: joined.join("") }];
  }

  #store(text: string, name?: string): EnvVar {
    const key = `OPNI_TEXT_${Object.keys(this.content).length}`;
    this.content[key] = text;
    return { name: name ?? key, valueFrom: fromSecret(this.secret, key) };
  }
}
