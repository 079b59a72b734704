import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { median, withRig, type Figure, type Rig } from "./rig.ts";

const WIDGETS = 3000;
const IN_TURN = 300;
const ROUNDS = 5;

async function load({ driver }: Rig) {
  // Whatever starts up with the API server or the controller is over by then.
  await sleep(2000);
  const rate = await driver.createMany(WIDGETS);
  return { rate, latency: median(await driver.createInTurn(IN_TURN)) };
}

const ceiling = () => withRig(load, { ceiling: true });
const watchbill = () =>
  withRig((rig) =>
    rig
      .spawn()
      .ready()
      .then(() => load(rig)),
  );
const fluentClient = () =>
  withRig(async (rig) => {
    const env = { ...process.env, KUBECONFIG: rig.cluster.kubeconfig };
    const controller = fork(new URL("fluent-controller.js", import.meta.url), { env });
    await once(controller, "message");
    return load(rig).finally(() => controller.kill("SIGKILL"));
  });

export async function throughput(): Promise<Figure[]> {
  const rounds: Record<"top" | "ours", { rate: number; latency: number }>[] = [];
  while (rounds.length < ROUNDS) {
    rounds.push({ top: await ceiling(), ours: await watchbill() });
    console.error(JSON.stringify(rounds.at(-1), (_, value) => (typeof value === "number" ? +value.toFixed(1) : value)));
  }
  const peer = await fluentClient();
  const of = (who: "top" | "ours", what: "rate" | "latency") => median(rounds.map((round) => round[who][what]));
  const shares = rounds.map(({ top, ours }) => ours.rate / top.rate);
  const share = median(shares);
  const lead = of("ours", "rate") / peer.rate;
  const delay = median(rounds.map(({ top, ours }) => ours.latency / top.latency));
  const spread = `${Math.min(...shares).toFixed(2)} to ${Math.max(...shares).toFixed(2)}`;
  return [
    {
      measure: "Throughput, share of the ceiling",
      result: `${share.toFixed(2)} (${spread}); ${of("ours", "rate").toFixed(0)} against ${of("top", "rate").toFixed(0)} Widgets/s`,
      target: "at least 0.80",
      met: share >= 0.8,
    },
    {
      measure: "Throughput, against kubernetes-fluent-client",
      result: `${lead.toFixed(1)} times its ${peer.rate.toFixed(0)} Widgets/s`,
      target: "at least 3",
      met: lead >= 3,
    },
    {
      measure: "Median latency, against the ceiling's",
      result: `${delay.toFixed(2)} times; ${of("ours", "latency").toFixed(1)} against ${of("top", "latency").toFixed(1)} ms`,
      target: "at most 1.5",
      met: delay <= 1.5,
    },
  ];
}
