import { expect, test } from "vitest";
import type { NodeRequirement } from "../kinds.ts";
import type { NodeObject } from "../nodes.ts";
import { selectNodes } from "./selection.ts";
import { parseDemand } from "./shape.ts";

const nodes = [1, 2, 3].map(
  (n) => ({ metadata: { name: `n${n}`, labels: { rank: `${n}` } } }) as unknown as NodeObject,
);
const rank = (operator: string, ...values: string[]) => ({ matchExpressions: [{ key: "rank", operator, values }] });

function select(nodeSelectorTerms: Record<string, NodeRequirement[]>[], nodecount = 1, held: NodeObject[] = []) {
  const demand = parseDemand({ nodeselector: { selector: { nodeSelectorTerms }, nodecount, resources: {} } });
  return selectNodes(
    demand,
    held,
    nodes.filter((node) => !held.includes(node)),
  ).map(({ metadata }) => metadata.name);
}

test("every operator and matchFields select", () => {
  expect(select([rank("Gt", "1")], 2)).toEqual(["n2", "n3"]);
  expect(select([rank("Lt", "2")])).toEqual(["n1"]);
  expect(select([rank("NotIn", "1")])).toEqual(["n2"]);
  expect(select([rank("DoesNotExist")])).toEqual([]);
  expect(select([{ matchFields: [{ key: "metadata.name", operator: "In", values: ["n3"] }] }])).toEqual(["n3"]);
});

test("terms get nodes of their own, even if the first must give way", () => {
  expect(select([rank("Exists"), rank("In", "1")])).toEqual(["n1", "n2"]);
  expect(select([rank("In", "1"), rank("In", "1")])).toEqual([]);
});

test("nodes that are held come first, and surplus ones go", () => {
  expect(select([rank("Exists")], 1, nodes.slice(1))).toEqual(["n2"]);
  expect(select([rank("Exists")], 2, nodes.slice(2))).toEqual(["n3", "n1"]);
});
