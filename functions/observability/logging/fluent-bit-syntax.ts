import { TerminalError } from "watchbill";

export type Section = [name: "SERVICE" | "INPUT" | "FILTER" | "OUTPUT", entries: Record<string, unknown>];

export const CONFIG_FILE = "fluent-bit.conf";
export const FORWARD_PORT = 24240;

export const SERVICE_DEFAULTS = {
  Flush: 1,
  Grace: 5,
  Daemon: "Off",
  Log_Level: "info",
  Parsers_File: "parsers.conf",
  Coro_Stack_Size: 24576,
  "storage.path": "/buffers",
};

export const TAIL_DEFAULTS = { Name: "tail", DB: "/tail-db/tail-containers-state.db", Mem_Buf_Limit: "5MB" };

export function forwardTo(Host: string, more?: object): Section {
  return ["OUTPUT", { Name: "forward", Match: "*", Host, Port: FORWARD_PORT, Retry_Limit: "False", ...more }];
}

/** A list repeats its key, and an empty value is left out. The format has no quoting, so what would need it is refused. */
export function toFluentBit(sections: Section[]): string {
  const line = (key: string, value: unknown): string => {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    if (/\p{Cc}|\$\{/u.test(text)) throw new TerminalError(`Fluent Bit's ${key} cannot hold a line break or "\${"`);
    return `    ${key} ${text}\n`;
  };
  return sections
    .map(([name, { Name, ...entries }]) => {
      const sorted = Object.entries(entries).sort(([a], [b]) => (a < b ? -1 : 1));
      const lines = [["Name", Name] as const, ...sorted].flatMap(([key, value]) =>
        [value ?? []].flat().flatMap((item) => (item === "" ? [] : line(key, item))),
      );
      return `[${name}]\n${lines.join("")}`;
    })
    .join("\n");
}
