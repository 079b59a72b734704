import fc from "fast-check";
import { expect, test } from "vitest";
import { PrivateEnv } from "./private-env.ts";

const expand = (text: string, known: Record<string, string>) =>
  text.replace(/\$\$|\$\(([^)]*)\)/g, (whole, name) => (whole === "$$" ? "$" : (known[name] ?? whole)));

test("a container sees the same value, and the pod shows none of its text", () => {
  const token = fc.constantFrom("hush", "$", "$$", "$(IP)", "$(UNSET)", ")", "\n");
  const property = fc.property(fc.array(token), (tokens) => {
    const [value, hidden] = [tokens.join(""), new PrivateEnv("env")];
    const variables = hidden.hide("PROXY", value);
    const known: Record<string, string> = { IP: "ip" };
    for (const { name, value, valueFrom } of variables)
      known[name] = valueFrom ? hidden.content[valueFrom.secretKeyRef!.key]! : expand(value!, known);
    expect(known.PROXY).toBe(expand(value, { IP: "ip" }));
    expect(JSON.stringify(variables)).not.toContain("hush");
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
