import type { ChildProcess } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { escaped } from "../cli/terminal.ts";
import { ending, forkTethered } from "../local/tether.ts";
import { removeBundlesOf } from "../project/import-bundle.ts";
import type { Installed, LoadOrder, Order, Parcel, Report, Workplace } from "./orders.ts";
import type { Compiled, Snapshot } from "./sources.ts";

const MAIN = fileURLToPath(new URL("./replica-main.js", import.meta.url));
const STOP_WITHIN_MS = 3000;

/**
 * A process for one version of the functions, so that new code inherits no timers or sockets and a crash spares the
 * cluster. It is started before it is needed: loading the runtime takes longer than all the rest of a reload.
 */
export class Replica {
  readonly ended: Promise<void>;
  /** Also resolves if the process ends, as do `dispatch` and `admit`. */
  readonly ready: Promise<unknown>;
  /** The names of the roles that its functions work with. */
  roles: string[] = [];
  isAlive = true;
  /** What code prints as a spare imports it has been shown before. */
  #isHeard = false;
  readonly #child: ChildProcess;
  readonly #sent = new Set<string>();

  constructor(workplace: Workplace, onLine: (line: string) => void) {
    const env = { ...withoutNatsAccess(process.env), KUBECONFIG: workplace.kubeconfig, NATS_URL: workplace.natsUrl };
    const { stdout, stderr, pid } = (this.#child = forkTethered(MAIN, [JSON.stringify(workplace)], env));
    if (stdout) createInterface(stdout).on("line", (line) => this.#isHeard && onLine(line));
    if (stderr) createInterface(stderr).on("line", (line) => console.error(escaped(line)));
    this.ended = ending(this.#child).then(async () => {
      this.isAlive = false;
      if (pid) await removeBundlesOf(pid).catch(() => {});
    });
    this.ready = this.#report("ready");
  }

  /** Has it import code that will probably be unchanged at the next reload. */
  prepare(bundles: Compiled[]): void {
    this.#send({ type: "prepare", bundles: this.#pack(bundles) });
  }

  /** Has it import the code, and install its CRDs and rights. After a rejection the process is of no use. */
  async load({ bundles, manifests }: Snapshot, rest: Pick<LoadOrder, "installed" | "rolesInUse">): Promise<Installed> {
    this.#isHeard = true;
    this.#send({ type: "load", bundles: this.#pack(bundles), manifests, ...rest });
    const report = await this.#report("loaded", "failed");
    if (!report) throw new Error("the code ended its process as it was imported");
    if (report.type === "failed") throw new Error(report.message);
    this.roles = report.installed.roles;
    return report.installed;
  }

  async dispatch(): Promise<void> {
    this.#send({ type: "dispatch" });
    await this.#report("dispatching");
  }

  async admit(webhookUrl: string): Promise<void> {
    this.#send({ type: "admit", webhookUrl });
    await this.#report("admitting");
  }

  /** Has it hand its keys over. It goes on answering admission requests. */
  yield(): void {
    this.#send({ type: "yield" });
  }

  async stop(): Promise<void> {
    this.#child.kill("SIGTERM");
    const impatience = setTimeout(() => this.kill(), STOP_WITHIN_MS);
    await this.ended;
    clearTimeout(impatience);
  }

  /** For one that has not been started, and so holds nothing. */
  kill(): void {
    this.#child.kill("SIGKILL");
  }

  #pack(bundles: Compiled[]): Parcel[] {
    const parcels = bundles.map((bundle) => (this.#sent.has(bundle.id) ? { ...bundle, code: undefined } : bundle));
    for (const { id } of bundles) this.#sent.add(id);
    return parcels;
  }

  #send(order: Order): void {
    // It fails only if the process has gone, which `ended` reports.
    this.#child.send(order, () => {});
  }

  #report<Type extends Report["type"]>(...types: Type[]): Promise<Extract<Report, { type: Type }> | void> {
    return new Promise((resolve) => {
      this.#child.on("message", (report: Extract<Report, { type: Type }>) => {
        if (types.includes(report.type)) resolve(report);
      });
      void this.ended.then(resolve);
    });
  }
}

/** The user's credentials are for another server, and a certificate among them would rule out the local one. */
function withoutNatsAccess(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !name.startsWith("NATS_")));
}
