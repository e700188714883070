// The module under test. AGENTCONFORM_VARIANT names an entry of variants.json; unset, the saver is correct.

import { Saver } from "./saver_correct.mjs";
import { loadStatements, sqlEdits } from "./saver_database.mjs";
import { mutants } from "./saver_mutants.mjs";
import { variants } from "./saver_variants.mjs";

const variant = process.env.AGENTCONFORM_VARIANT || "correct";
if (!(variant in mutants || variant in variants || variant in sqlEdits)) {
  throw new Error(`AGENTCONFORM_VARIANT=${variant} names no variant`);
}
const SaverClass = mutants[variant] ?? variants[variant] ?? Saver;
const statements = loadStatements(variant);

export const traits = SaverClass.traits;

/** @param {string} location */
export async function createStore(location) {
  const saver = new SaverClass(location, statements);
  await saver.createSchema();
  return saver;
}

/** @param {Saver} store */
export function closeStore(store) {
  store.close();
}
