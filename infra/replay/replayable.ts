import type { LoadedFunction, Service } from "../project/service.ts";

/** The reconciler of this name. Throws unless its code is here to be run. */
export function replayable(service: Service, name: string): LoadedFunction {
  const candidates = service.functions.filter(({ url }) => !url);
  const found = candidates.find((fn) => fn.name === name);
  if (found) return found;
  const others = [
    ["runs at its url", service.functions],
    ["is an admission function", service.admission],
    ["is a sink", service.sinks],
  ] as const;
  const [what] = others.find(([, functions]) => functions.some((fn) => fn.name === name)) ?? [];
  const problem = what ? `"${name}" ${what}, and cannot be replayed` : `there is no function "${name}"`;
  throw new Error(
    `${problem}; the reconcilers of ${service.name} are: ${candidates.map((fn) => fn.name).join(", ") || "none"}`,
  );
}
