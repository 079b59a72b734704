import type { Service } from "./service.ts";

/** Given names, it may leave out the other functions. */
type Opener = (names?: readonly string[]) => Promise<Service>;

let built: Opener | undefined;

/** An image calls this as it starts, so that commands use the service that was built into it. */
export function useBuiltService(opener: Opener): void {
  built = opener;
}

/** The service that a long-running command works with. */
export async function openService(config: string, names?: readonly string[]): Promise<Service> {
  if (built) return built(names);
  const [{ loadService }, { readProject }] = await Promise.all([import("./load.ts"), import("./project.ts")]);
  return loadService(await readProject(config));
}
