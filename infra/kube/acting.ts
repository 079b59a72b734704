import type { ApiClient } from "./client.ts";
import type { Inquirer } from "./inquiries.ts";

/** The client of a process in which each function has an identity of its own. */
export interface Delegating extends ApiClient {
  inquirerOf(functionName: string): Inquirer;
}

/** What a function reaches the API server through: the process's own client, unless that delegates. */
export function actingAs(functionName: string, shared: Inquirer): Inquirer {
  return "inquirerOf" in shared.api ? (shared.api as Delegating).inquirerOf(functionName) : shared;
}
