// A log with one line for each batch. The variable BUG selects a fault. Every call is synchronous,
// so that only separate processes can race.

import { appendFileSync, readFileSync, writeFileSync } from "node:fs";

const { BUG } = process.env;
const sleep = (milliseconds) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);

export function createStore(location) {
  if (BUG === "cannot-open") throw new Error("no server");
  const path = `${location}/log`;
  appendFileSync(path, "");
  return {
    read() {
      const items = readFileSync(path, "utf8").split("\n").filter(Boolean).flatMap((line) => JSON.parse(line));
      return items.map((item) => (item === true && BUG === "changes-values" ? 1 : item));
    },
    add(items) {
      if (BUG === "raises") throw new Error("no disk");
      if (BUG === "loses-updates") {
        const earlier = this.read();
        sleep(1);
        writeFileSync(path, `${JSON.stringify([...earlier, ...items])}\n`);
        return;
      }
      for (const batch of BUG === "splits-batches" ? items.map((item) => [item]) : [items]) {
        appendFileSync(path, `${JSON.stringify(batch)}\n`);
        sleep(2);
      }
    },
  };
}
