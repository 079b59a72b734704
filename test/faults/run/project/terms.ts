// What the functions, the load and the checker agree on.

export const NAMESPACE = "widgets";
/** A ConfigMap that is older than every fault, and never deleted. */
export const ANCHOR = "anchor";
export const SECRET = "token";
/** Every secret value starts with this. Its length is a multiple of 3, so its base64 form starts theirs too. */
export const CANARY = "canary-7f3a9c41e2b8d6";
/** The validator refuses a Widget with this message. */
export const FORBIDDEN = "forbidden";

export const NODE_CPUS = 8;
export const JOB_CPUS = 2;
/** Every namespace of a tenant starts with its name. */
export const TENANTS = ["north", "south"];
export const TENANT_CPUS = 12;

/** By function. `remote` is called over HTTP. A Widget's name starts with that of its function. */
export const TIMEOUT_MS = { local: 5000, remote: 4000 };
export type Place = keyof typeof TIMEOUT_MS;
export const PLACES = Object.keys(TIMEOUT_MS) as Place[];
export const placeOf = (widget: string) => widget.split("-")[0] as Place;

export interface WidgetBody {
  spec: { message: string; password: string; sleepMs?: number; usesSecret?: boolean; fails?: boolean };
  status?: { count?: number; stamp?: string; done?: { generation?: number; release: number; secretRound: string } };
}

/** Goes into the body of each write, so the API server's audit log shows it even if the write is refused. */
export interface Stamp {
  run: string;
  widget: string;
  uid: string;
  /** When the function was entered. */
  began: number;
  /** When it asked for this write. Watchbill can only have allowed it later. */
  asked: number;
  /** The `status.count` that the run was given. */
  saw: number;
  /** The ways of reading that did not find the anchor. */
  missed: string[];
}
