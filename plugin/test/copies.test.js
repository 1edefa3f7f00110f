import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { test } from "node:test";

import { Copy, loadOnV1 } from "../src/copies.js";

const load = (...releases) => {
  const peers = [];
  return releases.map((release) => new Copy(peers, { release, lockFolder: "" }));
};
const serving = (copies) => copies.map((copy) => copy.isServing());

test("the newest copy serves", () => {
  assert.deepEqual(serving(load("0.9.0", "0.10.0")), [false, true]);
});

test("of equal copies the first serves", () => {
  assert.deepEqual(serving(load("1.0.0", "1.0.0")), [true, false]);
});

test("when the serving copy is unloaded, the other takes over", () => {
  const [first, second] = load("1.0.0", "1.0.0");
  first.unload();
  assert.ok(second.isServing());
});

test("a copy serves although an older one has claimed the project", () => {
  const input = {};
  globalThis[Symbol.for("mcp-triage")].inputs.add(input);
  assert.ok(loadOnV1(input).isServing());
});

test("no two modules declare one name, since they are joined into one file", () => {
  const folder = new URL("../src/", import.meta.url);
  const source = readdirSync(folder).map((file) => readFileSync(new URL(file, folder), "utf8")).join("\n");
  const names = [...source.matchAll(/^(?:export )?(?:const|let|class|function) (\w+)/gm)].map(([, name]) => name);
  assert.deepEqual(names.filter((name, position) => names.indexOf(name) !== position), []);
});
