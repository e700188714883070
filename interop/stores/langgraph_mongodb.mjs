import { MongoDBSaver } from "@langchain/langgraph-checkpoint-mongodb";
import { MongoClient } from "mongodb";

import { getDatabaseName } from "./databases.mjs";

const client = new MongoClient(process.env.MONGODB_URL ?? "");

/** @param {string} location */
export async function createStore(location) {
  const saver = new MongoDBSaver({ client, dbName: getDatabaseName(location) });
  const errors = await saver.setup();
  if (errors.length > 0) throw new AggregateError(errors, "setup failed");
  return saver;
}

// The savers of a process share one client, so a saver holds no connection to close.
export function closeStore() {}

/** @param {string} location */
export const dropStore = (location) => client.db(getDatabaseName(location)).dropDatabase();
