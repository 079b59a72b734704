import { isDeepStrictEqual } from "node:util";
import { hashOf, isHttpError, type JsonApi } from "watchbill";
import type { Placement } from "../grafana/kinds.ts";
import type { Model } from "./content.ts";

interface Folder {
  id: number;
  uid: string;
  title: string;
}

/** Grafana's top level, which its folder API neither lists nor creates. */
const GENERAL: Folder = { id: 0, uid: "", title: "General" };
const PREFERENCES = "/api/org/preferences";
const FOLDERS_A_PAGE = 1000;

/** Makes Grafana hold this model where the placement says. `saved` tells whether that took a write. */
export async function place(
  api: JsonApi,
  model: Model,
  known: Placement,
): Promise<{ placement: Placement; saved: boolean }> {
  const folderId = (await ensureFolder(api, known.folderName)).id;
  const hash = hashOf([model, known.folderName]);
  const stored = await api.get<{ dashboard: { version?: number }; meta: { folderId?: number } }>(
    `/api/dashboards/uid/${model.uid}`,
  );
  const contentOf = (dashboard: object): object => ({ ...dashboard, id: null, version: null });
  // Some versions rewrite what they are given, so a dashboard that nobody has saved since counts as equal.
  const isUntouched = known.hash === hash && known.version === stored?.dashboard.version;
  const isCurrent =
    stored &&
    (stored.meta.folderId ?? 0) === folderId &&
    (isUntouched || isDeepStrictEqual(contentOf(stored.dashboard), contentOf(model)));
  const { version } = isCurrent
    ? stored.dashboard
    : await api.send<{ version?: number }>("POST", "/api/dashboards/db", {
        dashboard: model,
        folderId,
        overwrite: true,
      });
  return { placement: { ...known, folderId, hash, version }, saved: !isCurrent };
}

/** Before version 9 Grafana knows its home dashboard only by id, and older ones have no PATCH. */
export async function makeHome(api: JsonApi, uid: string): Promise<void> {
  const stored = await api.send<{ homeDashboardUID?: string; homeDashboardId?: number }>("GET", PREFERENCES);
  if (stored.homeDashboardUID === uid) return;
  let homeDashboardId: number | undefined;
  if (stored.homeDashboardId !== undefined) {
    homeDashboardId = (await api.send<{ dashboard: { id: number } }>("GET", `/api/dashboards/uid/${uid}`)).dashboard.id;
    if (stored.homeDashboardId === homeDashboardId) return;
  }
  await api.send("PATCH", PREFERENCES, { homeDashboardUID: uid, homeDashboardId }).catch((error: unknown) => {
    if (homeDashboardId === undefined || !isHttpError(error, 404, 405)) throw error;
    return api.send("PUT", PREFERENCES, { ...stored, homeDashboardId });
  });
}

/** Deleting a folder destroys all that is in it. */
export async function deleteFolderIfEmpty(api: JsonApi, title: string): Promise<void> {
  const folder = await findFolder(api, title);
  if (!folder || folder === GENERAL) return;
  if ((await api.send<unknown[]>("GET", `/api/search?folderIds=${folder.id}`)).length !== 0) return;
  await api.delete(`/api/folders/${encodeURIComponent(folder.uid)}?forceDeleteRules=false`).catch((error: unknown) => {
    // It holds alert rules, which a search does not show.
    if (!isHttpError(error, 400)) throw error;
  });
}

async function ensureFolder(api: JsonApi, title: string): Promise<Folder> {
  const folder = await findFolder(api, title);
  if (folder) return folder;
  try {
    return await api.send<Folder>("POST", "/api/folders", { title });
  } catch (error) {
    // Another dashboard was quicker. Grafana 7 says so with 400.
    const winner = isHttpError(error, 400, 409, 412) && (await findFolder(api, title));
    if (winner) return winner;
    throw error;
  }
}

async function findFolder(api: JsonApi, title: string): Promise<Folder | undefined> {
  const isIt = (folder: Folder): boolean => folder.title.toLowerCase() === title.toLowerCase();
  if (isIt(GENERAL)) return GENERAL;
  for (let page = 1; ; page++) {
    const folders = await api.send<Folder[]>("GET", page === 1 ? "/api/folders" : `/api/folders?page=${page}`);
    const found = folders.find(isIt);
    if (found || folders.length < FOLDERS_A_PAGE) return found;
  }
}
