import { DatabaseSessionService } from "@google/adk";

import { createPostgresDatabase } from "./databases.mjs";

export { dropPostgresDatabase as dropStore } from "./databases.mjs";

/** @param {string} location */
export async function createStore(location) {
  const service = new DatabaseSessionService(await createPostgresDatabase(location));
  await service.init();
  return service;
}

/**
 * The service has no close method, so this closes its private ORM.
 * @param {DatabaseSessionService} store
 */
export const closeStore = (store) => store["orm"]?.close();
