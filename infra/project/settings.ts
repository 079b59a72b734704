import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../shared/index.ts";
import type { Exported } from "./import-bundle.ts";
import type { Mistake, Path } from "./mistakes.ts";
import type { Project, ProjectFunction } from "./project.ts";

/** Passes a function's settings through its own schema. The value is `{}` for a function that declares none. */
export async function checkSettings(
  { source }: Pick<Project, "source">,
  fn: ProjectFunction,
  { settings: schema }: Pick<Exported, "settings">,
): Promise<{ value: unknown; mistakes: Mistake[] }> {
  const base: Path = fn.pack ? ["packs", fn.pack] : ["functions", fn.name, "settings"];
  const refuse = (message: string): { value: unknown; mistakes: Mistake[] } => ({
    value: undefined,
    mistakes: [source.mistakeAt(base, message, "key")],
  });

  if (!schema) {
    if (fn.pack || isDeepStrictEqual(fn.settings, {})) return { value: {}, mistakes: [] };
    return refuse('expected no settings, since the function declares no "settings" schema');
  }
  if (typeof schema["~standard"]?.validate !== "function") {
    return refuse(`expected the "settings" that function "${fn.name}" declares to be a Standard Schema, such as zod's`);
  }
  try {
    // A copy, since a pack's functions share their settings and a schema may change its input.
    const result = await schema["~standard"].validate(structuredClone(fn.settings));
    if (!result.issues) return { value: result.value, mistakes: [] };
    const mistakes = result.issues.map(({ path = [], message }) =>
      source.mistakeAt([...base, ...path.map((step) => (typeof step === "object" ? step.key : step))], message),
    );
    return mistakes.length > 0 ? { value: undefined, mistakes } : refuse("the function's schema refused them");
  } catch (error) {
    return refuse(`the schema of function "${fn.name}" threw: ${messageOf(error)}`);
  }
}

/** A pack's function may ignore a setting, but one that all of them ignore is a mistake. */
export function findUntakenSettings(project: Project, pack: string, accepted: readonly unknown[]): Mistake[] {
  const given = project.packs.find(({ name }) => name === pack)?.settings ?? {};
  const taken = new Set(accepted.flatMap((value) => Object.keys(value ?? {})));
  return Object.keys(given)
    .filter((key) => !taken.has(key))
    .map((key) => project.source.mistakeAt(["packs", pack, key], "no function of the pack takes this setting", "key"));
}
