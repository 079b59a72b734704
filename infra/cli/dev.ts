import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { banner } from "../dev/banner.ts";
import { Changes } from "../dev/changes.ts";
import { startReplica, type Replica } from "../dev/replica.ts";
import { startLocalCluster, type LocalCluster } from "../local/cluster.ts";
import { choosePort, LOOPBACK } from "../local/ports.ts";
import { messageOf } from "../loops/supervise.ts";
import { onAbort, pause } from "../loops/waiting.ts";
import { readProject, type Project } from "../project/project.ts";
import { serveUi, type Ui } from "../ui/server.ts";
import { installCrds } from "./install.ts";
import { stopSignal } from "./terminal.ts";

/** A function whose CRD is missing never gets ready, and its user needs the banner all the more. */
const BANNER_WITHIN_MS = 10_000;
const RESTART_AFTER_MS = 500;
/** Code that does not compile gives no list of its files, and the cure may lie in one that is new. */
const RECOMPILE_EVERY_MS = 1000;
const WAITING = "No function is running. Waiting for a change.";

export interface DevFlags {
  config: string;
  dataDir?: string;
  port?: number;
  logLevel: string;
}

export async function dev(flags: DevFlags): Promise<void> {
  const stop = stopSignal();
  const project = await readProject(flags.config);
  const changes = new Changes();
  await changes.follow(project);
  const directory = resolve(flags.dataDir ?? join(project.directory, ".watchbill"));
  // It will hold the cluster's keys.
  if (await mkdir(directory, { recursive: true })) await writeFile(join(directory, ".gitignore"), "*\n");

  console.error("Starting etcd, kube-apiserver, kube-controller-manager and nats-server");
  let crash: Error | undefined;
  const onCrash = (error: Error): void => stop.abort((crash ??= error));
  const cluster = await startLocalCluster({ directory, signal: stop.signal, onCrash }).catch((error: unknown) => {
    if (crash || !stop.signal.aborted) throw error;
  });
  let page: Ui | undefined;
  try {
    if (cluster) {
      const port = await choosePort(dirname(cluster.kubeconfig), "ui");
      page = await serveUi({ natsUrl: cluster.natsUrl, address: LOOPBACK, port });
      await runAndReload(flags, { project, changes, page }, cluster, stop.signal);
    }
  } finally {
    await page?.close();
    await cluster?.stop();
  }
  if (crash) throw crash;
}

async function runAndReload(
  { config, port, logLevel }: DevFlags,
  { project, changes, page }: { project: Project; changes: Changes; page: Ui },
  cluster: LocalCluster,
  stop: AbortSignal,
): Promise<void> {
  const webhookUrl = `https://${LOOPBACK}:${await choosePort(dirname(cluster.kubeconfig), "webhook")}`;
  const args = [
    "--config",
    config,
    "--log-level",
    logLevel,
    "--webhook-url",
    webhookUrl,
    ...(port === undefined ? [] : ["--port", String(port)]),
  ];
  const start = (): Replica => startReplica(args, { KUBECONFIG: cluster.kubeconfig, NATS_URL: cluster.natsUrl });
  const crds = await installCrds(project, cluster.kubeconfig);
  let replica: Replica | undefined = start();
  void Promise.race([replica.ready, pause(BANNER_WITHIN_MS, stop)]).then(() => {
    if (!stop.aborted) console.log(banner(project, crds, cluster, page.link));
  });

  let mistake: string | undefined;
  while (!stop.aborted) {
    const round = new AbortController();
    const unlink = onAbort(stop, () => round.abort());
    const exit: Promise<"crashed" | "refused">[] = replica
      ? [replica.ended.then((restartable) => (restartable ? "crashed" : "refused"))]
      : [];
    const retry = mistake ? [pause(RECOMPILE_EVERY_MS, round.signal).then(() => "retry" as const)] : [];
    const news = await Promise.race([changes.next(round.signal), ...exit, ...retry]);
    round.abort();
    unlink();
    if (stop.aborted) break;
    if (news === "refused") {
      console.error(WAITING);
      replica = undefined;
    } else if (news === "crashed") {
      console.error("The functions' process has ended; starting it again.");
      await pause(RESTART_AFTER_MS, stop);
      replica = start();
    } else {
      try {
        const changed = await readProject(config);
        await changes.follow(changed);
        await installCrds(changed, cluster.kubeconfig);
        mistake = undefined;
        console.error("Reloading.");
        await replica?.stop();
        replica = start();
      } catch (error) {
        const isNews = news !== "retry" || messageOf(error) !== mistake;
        mistake = messageOf(error);
        if (isNews && !stop.aborted)
          console.error(`${mistake}\n${replica ? "The last working code keeps running." : WAITING}`);
      }
    }
  }
  await replica?.stop();
}
