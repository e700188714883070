import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";

/** @param {string} location */
export const createStore = (location) => SqliteSaver.fromConnString(`${location}/db`);

/** @param {SqliteSaver} store */
export const closeStore = (store) => store.db.close();
