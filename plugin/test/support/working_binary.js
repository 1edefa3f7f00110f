// Speaks the protocol of `mcp-triage plugin`, with the simplest answers. `tests/cli/plugin.rs` tests the real ones.
import { appendFileSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const [settingsFile, log, ...words] = process.argv.slice(2);
if (words[0] !== "plugin") {
  console.log(`Output of ${JSON.stringify(words)}`);
  process.exit();
}
const known = new Set();

const learn = ({ name, tools = [] }) => {
  const names = tools.map((tool) => `${name}_${tool.name}`);
  for (const each of names) known.add(each);
  return [name, names];
};

const step = ({ tools, arguments: input }) => {
  const offered = tools.filter((name) => known.has(name));
  if (!input.tool) return { text: offered.join() };
  if (!offered.includes(input.tool)) return { refusal: `There is no tool named ${input.tool}.` };
  return { call: { name: input.tool, args: JSON.parse(input.args ?? "{}"), expected: "Expected: id" } };
};

const answers = {
  initialize: () => ({ serverInfo: { name: "mcp-triage-plugin-2" } }),
  "triage/settings": () => JSON.parse(readFileSync(settingsFile, "utf8")),
  "triage/learn": ({ servers }) => ({ tools: Object.fromEntries(servers.map(learn)) }),
  "triage/hint": ({ tools, text }) => ({ hint: text.includes("please") ? `<mcp-hint>${tools.join()}</mcp-hint>` : null }),
  "triage/step": step,
  "triage/forget": () => ({ done: {} }),
  "triage/record": () => ({ done: {} }),
};

let lastTools = [];
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  appendFileSync(log, `${line}\n`);
  lastTools = params.tools ?? lastTools;
  console.log(JSON.stringify({ id, result: answers[method]({ ...params, tools: lastTools }) }));
}
