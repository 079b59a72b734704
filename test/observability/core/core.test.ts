import { describe } from "vitest";
import { usePack } from "../pack.ts";
import { natsClusterScenarios } from "./nats-cluster.ts";

// One control plane serves all the part's scenarios, each in a namespace of its own.
const pack = usePack({ parts: ["core"] });

describe.concurrent("NatsCluster", () => natsClusterScenarios(pack));
