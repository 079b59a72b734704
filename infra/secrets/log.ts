import type { Log } from "../../shared/index.ts";
import type { Logger } from "../telemetry/telemetry.ts";
import type { Mask } from "./mask.ts";

/** A function's logger: it masks secrets, and adds who is speaking. */
export function maskedLog(logger: Logger, mask: Mask, identity: () => object): Log {
  const at =
    (level: keyof Log) =>
    (message: string, fields: object = {}): void => {
      if (logger.isLevelEnabled(level))
        logger[level]({ ...mask.fields(fields), ...identity() }, "%s", mask.text(String(message)));
    };
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}
