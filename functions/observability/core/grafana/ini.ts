import { TerminalError } from "watchbill";
import { SECRET_KEYS, type Ini } from "./kinds.ts";

export const CREDENTIALS_DIRECTORY = "/etc/grafana-credentials";
export const PATHS = {
  data: "/var/lib/grafana",
  logs: "/var/log/grafana",
  plugins: "/var/lib/grafana/plugins",
  provisioning: "/etc/grafana/provisioning/",
};

const SECRET_KEY = new RegExp(`^(${SECRET_KEYS.join("|").replaceAll("*", ".*")})$`);
const NAME = /^\w[\w.-]*$/;
/** Grafana's own ways to say where a value is. */
const REFERENCE = /^\$(__env|__file)?\{[^}]+\}$/;

/** grafana.ini, and the files that its credentials are moved to, since a ConfigMap's content reaches NATS. */
export function renderIni(config: Ini = {}): { ini: string; credentials: Record<string, string> } {
  const credentials: Record<string, string> = {};
  const line = (section: string, key: string, value: unknown): string => {
    const path = `spec.config.${section}.${key}`;
    if (!NAME.test(section) || !NAME.test(key))
      throw new TerminalError(`${JSON.stringify(path)} is not a setting's name`);
    if (typeof value === "object") throw new TerminalError(`${path}: expected text, a number or a boolean`);
    const text = `${value as string}`;
    const isSecret = (SECRET_KEY.test(key) && typeof value !== "boolean") || (section === "database" && key === "url");
    if (!isSecret || REFERENCE.test(text)) return `${key} = ${quoted(text, path)}\n`;
    credentials[`${section}.${key}`] = text;
    return `${key} = $__file{${CREDENTIALS_DIRECTORY}/${section}.${key}}\n`;
  };
  const sections = sorted({ ...config, paths: { ...config.paths, ...PATHS } }).flatMap(([section, values]) => {
    const lines = sorted<unknown>(values).filter(([, value]) => (value ?? "") !== "");
    return lines.length > 0 ? `[${section}]\n${lines.map(([key, value]) => line(section, key, value)).join("")}` : [];
  });
  return { ini: sections.join("\n"), credentials };
}

function sorted<Value>(map: Record<string, Value>): [string, Value][] {
  return Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1));
}

/** The format has no escapes. A quoted value ends at the last closing mark of the first line that has one. */
function quoted(text: string, path: string): string {
  if (!/[#;`"'\\\r\n]|^[\s\x85]|[\s\x85]$/.test(text)) return text;
  const earlierLines = text.slice(0, text.lastIndexOf("\n") + 1);
  const mark = ['"""', "`"].find((candidate) => !earlierLines.includes(candidate));
  if (!mark) throw new TerminalError(`${path}: grafana.ini cannot hold several lines with both """ and \``);
  return mark + text + mark;
}
