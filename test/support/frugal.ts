// The suite starts about a thousand processes that live for seconds, and runtimes are tuned for ones that live for
// days. These settings change how they compile and collect garbage, and nothing that a test can see. Only
// vitest.config.ts applies them, so the benchmarks and `npm run test:cluster` keep every default.
import { execFileSync } from "node:child_process";

const V8_FLAGS = [
  // Optimising the HTTP parser's WebAssembly takes longer than most processes spend parsing.
  "--liftoff-only",
  // Optimise only what is very hot. Later versions of V8 count calls instead.
  "--interrupt-budget=2000000",
  "--invocation-count-for-turbofan=60000",
  // Collect garbage seldom, and without waking other threads.
  "--min-semi-space-size=16",
  "--initial-old-space-size=128",
  "--single-threaded-gc",
];

// Node refuses a flag that its V8 lacks.
const known = execFileSync(process.execPath, ["--v8-options"], { encoding: "utf8" });
const execArgv = V8_FLAGS.filter((flag) => known.includes(`  ${flag.split("=")[0]} (`));

export const frugal = {
  execArgv,
  env: {
    TEST_NODE_FLAGS: execArgv.join(" "),
    // Node reads this file at every start, and only the test that installs the package speaks to others' servers.
    TEST_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS ?? "",
    NODE_EXTRA_CA_CERTS: "",
    // The API server, etcd, NATS, kubectl and esbuild. Several run at once, so a second thread would only spin.
    GOGC: "400",
    GOMEMLIMIT: "1GiB",
    GOMAXPROCS: "1",
    // What etcd has written still outlives its process, and no test cuts the machine's power.
    ETCD_UNSAFE_NO_FSYNC: "true",
    // A lone member has nobody to wait for before it elects itself.
    ETCD_ELECTION_TIMEOUT: "500",
  },
};
