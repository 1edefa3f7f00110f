// The cuts in OpenCode's catalog, and the breaks in long results.
import assert from "node:assert/strict";
import { test } from "node:test";

import { withoutInstructions, withoutSignatures } from "../src/catalog.js";
import { breakLongLines } from "../src/long_lines.js";

const showing = (...names) => ({
  shows: ({ name, server }) => names.includes(name) || names.includes(server),
  showsServer: (server) => names.includes(server),
});

const GH = "- gh (26 tools, 2 shown)\n  - tools.gh.read({\n  id?: string,\n}): Promise<unknown> // Read.\n  - tools.gh.list(): Promise<unknown>\n";
const DB = '- my-db (1 tool)\n  - tools["my-db"].query({\n  sql: string,\n}): Promise<unknown>\n';

test("a hidden server leaves the catalog", () => {
  assert.equal(withoutSignatures(`${GH}${DB}\nMore.`, showing("gh")), `${GH}\nMore.`);
});

test("a pinned tool stays under a heading that counts only it", () => {
  assert.equal(withoutSignatures(GH, showing("gh_list")), "- gh (1 tool)\n  - tools.gh.list(): Promise<unknown>\n");
});

test("the advice on searching goes with the last partial server", () => {
  assert.equal(withoutSignatures(`The catalog is partial. Search it.\n\n## Tools\n${GH}${DB}`, showing("my-db")), `## Tools\n${DB}`);
});

test("an update does not announce a hidden server's tools", () => {
  const update = "Changed.\n\nNew tools are available in addition:\n  - tools.gh.read({\n  id?: string,\n}): Promise<unknown>";
  assert.equal(withoutSignatures(update, showing()).trim(), "Changed.");
});

test("an update does not name a hidden server's lost tools", () => {
  const start = "The following tools are no longer available and must not be called: ";
  assert.equal(withoutSignatures(`${start}tools.gh.read, tools.db.query.`, showing("db")), `${start}tools.db.query.`);
});

test("only a hidden server's instructions are cut", () => {
  const block = (name) => `  <server name="${name}">\n    One.\n\n    Two.\n  </server>\n`;
  const wrapped = (blocks) => `<mcp_instructions>\n${blocks}</mcp_instructions>`;
  assert.equal(withoutInstructions(wrapped(block("gh") + block("my.db")), showing("my_db")), wrapped(block("my.db")));
});

test("a large result of short lines is not changed", () => {
  const text = '[{"a":1},{"a":2}]\n'.repeat(100);
  assert.equal(breakLongLines(text, 100), text);
});

test("JSON that is broken between its records is the same JSON", () => {
  const rows = Array.from({ length: 50 }, (_, id) => ({ id, note: 'a "},{" b' }));
  const broken = breakLongLines(JSON.stringify(rows), 200);
  assert.deepEqual([JSON.parse(broken), broken.split("\n").length], [rows, 50]);
});

test("a line without records is broken with no character lost", () => {
  const text = "🧾".repeat(500);
  const lines = breakLongLines(text, 100).split("\n");
  assert.equal(lines.join(""), text);
  assert.ok(lines.every((line) => line.isWellFormed() && Buffer.byteLength(line) <= 100));
});
