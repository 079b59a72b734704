import { median, residentMegabytes, scaled, until, whole, type Figure } from "./rig.ts";
import {
  delaysOf,
  PRINT_DELAY,
  record,
  stamp,
  untilRuns,
  withStandIn,
  type Functions,
  type Recording,
} from "./stand-in.ts";

const OBJECTS = scaled(100_000);
const FUNCTIONS = 100;
const OBJECTS_FOR_FUNCTIONS = scaled(1000);
const NAMESPACES = 100;
const RESTARTS = 3;
const GROWTH = 10;

interface Job extends Functions {
  objects: number;
  timers?: boolean;
}

function measure(recording: Recording, { objects, count = 1, timers }: Job) {
  const body = PRINT_DELAY + (timers ? "return { requeueAfter: 3_600_000 };" : "");
  return withStandIn(recording, { body, count }, async ({ standIn, natsPid, spawn }) => {
    for (let index = 0; index < objects; index++) standIn.put(`team-${index % NAMESPACES}`, `widget-${index}`);
    const started = performance.now();
    let replica = spawn();
    await untilRuns(replica, objects * count);
    const seconds = (performance.now() - started) / 1000;
    const pending = async () => (await replica.fetch("/metrics")).text.includes(`state="timer"} ${objects}\n`);
    if (timers) await until(`${objects} timers`, pending);
    const [loaded, nats] = [residentMegabytes(replica.pid), residentMegabytes(natsPid)];

    const times: number[] = [];
    while (times.length < RESTARTS) {
      await replica.stop();
      standIn.change("team-0", "widget-0", stamp());
      replica = spawn();
      await until("the change to be reconciled", () => delaysOf(replica).length > 0);
      times.push(delaysOf(replica)[0]!);
      await replica.ready();
      if (timers) await until(`${objects} timers after a restart`, pending);
    }
    return { seconds, loaded, nats, restartMs: median(times), restarted: residentMegabytes(replica.pid) };
  });
}

async function compare(recording: Recording, what: string, tenth: Job, full: Job): Promise<Figure[]> {
  const [small, large] = [await measure(recording, tenth), await measure(recording, full)];
  const figure = (name: string, part: keyof typeof small, unit: string, digits = 0): Figure => ({
    measure: `${what}, against a tenth: ${name}`,
    result: `${(large[part] / small[part]).toFixed(1)} times; ${large[part].toFixed(digits)} against ${small[part].toFixed(digits)} ${unit}`,
    target: `at most ${GROWTH}`,
    met: large[part] <= GROWTH * small[part],
  });
  return [
    figure("first start until every key has run", "seconds", "s", 1),
    figure("memory of the replica then", "loaded", "MB"),
    figure("memory of NATS then", "nats", "MB"),
    figure("restart to first reconciled change", "restartMs", "ms"),
    figure("memory after a restart", "restarted", "MB"),
  ];
}

export async function large(): Promise<Figure[]> {
  const recording = await record(1);
  const [tenth, full] = [{ objects: Math.ceil(OBJECTS / GROWTH) }, { objects: OBJECTS }];
  const objects = OBJECTS_FOR_FUNCTIONS;
  const [few, many] = [FUNCTIONS / GROWTH, FUNCTIONS].map((count) => ({ objects, count }));
  return [
    ...(await compare(recording, `${whole(OBJECTS)} objects`, tenth, full)),
    ...(await compare(recording, `${FUNCTIONS} functions on ${whole(objects)} objects`, few!, many!)),
    ...(await compare(recording, `${whole(OBJECTS)} timers`, { ...tenth, timers: true }, { ...full, timers: true })),
  ];
}
