import { expect, test } from "vitest";
import { HttpError, type JsonApi } from "watchbill";
import { makeHome } from "./server.ts";

test("Grafana 7 gets its home dashboard by id, once, and keeps its other preferences", async () => {
  const versions: object[] = [{ theme: "light", homeDashboardId: 0 }];
  const send = async (method: string, path: string, body: object) => {
    if (method === "PATCH") throw new HttpError(404, "", path);
    if (method === "PUT") versions.push(body);
    return path === "/api/dashboards/uid/home" ? { dashboard: { id: 7 } } : versions.at(-1);
  };
  await makeHome({ send } as JsonApi, "home");
  await makeHome({ send } as JsonApi, "home");
  expect(versions.slice(1)).toEqual([{ theme: "light", homeDashboardId: 7 }]);
});
