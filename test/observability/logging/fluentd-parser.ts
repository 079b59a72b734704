export interface Parsed {
  name: string;
  argument: string;
  parameters: Map<string, unknown>;
  sections: Parsed[];
}

const QUOTED = /"(?:[^"\\\n]|\\.)*"/.source;
const PARAMETER = new RegExp(`^(${QUOTED}|[^\\s"'#<]\\S*) (${QUOTED}|[[{].*|[^"'#][^#]*)$`, "s");
const ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t", f: "\f", b: "\b" };

/** Reads Fluentd's v1 syntax. It throws at whatever Fluentd would take for code, a comment or an include, and at a label that leads nowhere. */
export function parseFluentd(text: string): Parsed[] {
  const open: Parsed[] = [{ name: "", argument: "", parameters: new Map(), sections: [] }];
  for (const line of text
    .split("\n")
    .slice(0, -1)
    .map((indented) => indented.replace(/^ */, ""))) {
    const [, slash, name, argument = ""] = /^<(\/?)(\w+)(?: ([^>]*))?>$/.exec(line) ?? [];
    const [, key, value] = PARAMETER.exec(line) ?? [];
    if (slash && open.at(-1)!.name === name) open.pop();
    else if (name && !slash) {
      const section = { name, argument, parameters: new Map(), sections: [] };
      open.at(-1)!.sections.push(section);
      open.push(section);
    } else if (key && value && literal(key) !== "@include")
      open.at(-1)!.parameters.set(literal(key) as string, literal(value));
    else throw new Error(`cannot read ${JSON.stringify(line)}`);
  }
  if (open.length !== 1) throw new Error("a section is not closed");
  const { sections } = open[0]!;
  if (sections.some((one) => one.name === "label" && !one.sections.some(({ name }) => name === "match")))
    throw new Error("a label has no match");
  return sections;
}

function literal(text: string): unknown {
  if (/^[[{]/.test(text) && !text.includes("#")) return JSON.parse(text);
  if (!text.startsWith('"')) return text;
  return text.slice(1, -1).replace(/\\(.)|#\{/gs, (_, escaped?: string) => {
    if (!escaped || (/[a-z0-9]/i.test(escaped) && !ESCAPES[escaped]))
      throw new Error(`code or a bad escape in ${text}`);
    return ESCAPES[escaped] ?? escaped;
  });
}
