// A scratch folder whose `mcp-triage` is the only one that the plugin can find.
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const WORKING = fileURLToPath(new URL("working_binary.js", import.meta.url));

// Removed only at the end, since a binary may still be writing down a count when its test is over.
const SCRATCH = mkdtempSync(join(tmpdir(), "plugin-"));
process.on("exit", () => rmSync(SCRATCH, { recursive: true, force: true, maxRetries: 3 }));

export const settingsFor = (modes, more = {}) => ({
  servers: Object.fromEntries(Object.entries(modes).map(([name, mode]) => [name, { mode, wrap: null }])),
  defaultMode: "subagent",
  pins: [],
  disables: Object.keys(modes).filter((name) => modes[name] !== "direct").map((name) => `${name}_**`),
  router: "triage",
  watch: [],
  ...more,
});

/** With `settings`, the binary works and answers with them. With `script`, it is that shell script. Else it is missing. */
export const installBinary = ({ settings, script }) => {
  const folder = mkdtempSync(join(SCRATCH, "test-"));
  const [settingsFile, log] = [join(folder, "settings.json"), join(folder, "questions.jsonl")];
  Object.assign(process.env, { PATH: folder, XDG_DATA_HOME: folder });
  const setSettings = (next) => writeFileSync(settingsFile, JSON.stringify({ ...next, watch: [settingsFile] }));
  if (settings) setSettings(settings);
  const body = settings ? `exec "${process.execPath}" "${WORKING}" "${settingsFile}" "${log}" "$@"` : script;
  if (body) writeFileSync(join(folder, "mcp-triage"), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  /** The parameters of each question with this method so far. */
  const asked = (method) => {
    const lines = existsSync(log) ? readFileSync(log, "utf8").trim().split("\n") : [];
    return lines.map((line) => JSON.parse(line)).filter((question) => question.method === `triage/${method}`).map(({ params }) => params);
  };
  /** The events of one kind that it was given for the record. */
  const recorded = (kind) => asked("record").filter((event) => kind in event).map((event) => event[kind]);
  return { folder, setSettings, asked, recorded };
};
