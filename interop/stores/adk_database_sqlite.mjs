import { DatabaseSessionService } from "@google/adk";

/** @param {string} location */
export async function createStore(location) {
  const service = new DatabaseSessionService(`sqlite://${location}/db`);
  await service.init();
  return service;
}

/**
 * The service has no close method, so this closes its private ORM.
 * @param {DatabaseSessionService} store
 */
export const closeStore = (store) => store["orm"]?.close();
