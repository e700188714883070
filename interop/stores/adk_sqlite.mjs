import { SqliteSessionService } from "@google/adk";

/** @param {string} location */
export const createStore = (location) => new SqliteSessionService(`${location}/db`);

/** @param {SqliteSessionService} store */
export const closeStore = (store) => store.close();
