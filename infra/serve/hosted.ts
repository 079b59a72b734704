import type { ApiClient } from "../kube/client.ts";
import type { Inquirer } from "../kube/inquiries.ts";
import type { Service } from "../project/service.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";

/** What the functions of one `serve` process share. */
export interface Home {
  service: Service;
  api: ApiClient;
  inquirer: Inquirer;
  telemetry: Telemetry;
}

/** Answers one type of call. The controller aborts if the caller hangs up. A Refusal says that no work was begun. */
export type Operation = (call: never, controller: AbortController) => unknown;

export interface Hosted {
  /** If set, calls that are meant for another version are refused. */
  version?: string;
  /** By the type of the CloudEvent. */
  operations: ReadonlyMap<string, Operation>;
  close(): Promise<void>;
}
