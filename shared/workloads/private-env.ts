import type { Context } from "../functions/context.ts";
import { applySecret } from "../operators/credentials.ts";
import type { EnvVar } from "./kinds.ts";
import { fromSecret } from "./pods.ts";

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

  /** The same variables, with every literal value hidden. */
  hideAll(env: readonly EnvVar[] = []): EnvVar[] {
    return env.flatMap((variable) => (variable.value ? this.hide(variable.name, variable.value) : variable));
  }

  /** Applies the Secret, if anything was hidden, and gives its hash for `restartOn`. */
  async apply(ctx: Context, namespace?: string): Promise<string | undefined> {
    if (Object.keys(this.content).length === 0) return undefined;
    return applySecret(ctx, { name: this.secret, namespace }, this.content);
  }

  #store(text: string, name?: string): EnvVar {
    const key = `PRIVATE_TEXT_${Object.keys(this.content).length}`;
    this.content[key] = text;
    return { name: name ?? key, valueFrom: fromSecret(this.secret, key) };
  }
}
