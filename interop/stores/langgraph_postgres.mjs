import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";

import { createPostgresDatabase } from "./databases.mjs";

export { dropPostgresDatabase as dropStore } from "./databases.mjs";

/** @param {string} location */
export async function createStore(location) {
  const saver = PostgresSaver.fromConnString(await createPostgresDatabase(location));
  await saver.setup();
  return saver;
}

/** @param {PostgresSaver} store */
export const closeStore = (store) => store.end();
