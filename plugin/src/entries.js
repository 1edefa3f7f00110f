// The changes that we make to entries under `mcp` as OpenCode loads them. No file is edited.
import { existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { stemOf } from "./names.js";
/** @import { Settings } from "./settings.js" */

/**
 * @typedef {object} ServerEntry
 * @property {string[]} [command]
 * @property {string} [cwd]
 * @property {Record<string, string>} [environment]
 * @property {string} [url]
 * @property {Record<string, string>} [headers]
 * @property {boolean} [enabled] Version 1's switch.
 * @property {boolean} [disabled] Version 2's switch.
 */

/** Tells `mcp-triage serve` that the plugin is at work, so that it does not offer a proxy tool of its own. */
const PLUGIN_VARIABLE = "MCP_TRIAGE_PLUGIN";

/** @type {(program: string) => boolean} */
const isInstalled = (program) => {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const paths = isAbsolute(program) ? [program] : folders.map((folder) => join(folder, program));
  return paths.some((path) => ["", ".exe", ".cmd"].some((ending) => existsSync(path + ending)));
};

/** @type {(name: string, entry: ServerEntry, settings: Settings) => boolean} */
export const isRouter = (name, { command, environment }, settings) => {
  if (!command?.includes("serve")) return false;
  if (environment?.MCP_TRIAGE_MANAGED) return true;
  return name === settings.router && command.some((word) => word.includes("mcp-triage"));
};

/**
 * `program` is the binary that answered, or empty. Returns whether the entry can start.
 * @type {(entry: ServerEntry, program: string) => boolean}
 */
export const prepareRouter = (entry, program) => {
  entry.environment = { ...entry.environment, [PLUGIN_VARIABLE]: "1" };
  const [named, ...rest] = entry.command ?? [];
  if (named === program || isInstalled(named)) return true;
  if (program) entry.command = [program, ...rest];
  return Boolean(program);
};

/**
 * Puts `mcp-triage wrap --` before the command of a server that is to start on its first call.
 * @type {(name: string, entry: ServerEntry, settings: Settings, program: string) => void}
 */
export const wrapIfLazy = (name, entry, settings, program) => {
  const wrap = settings.servers[stemOf(name)]?.wrap;
  if (wrap && program && entry.command && entry.command[1] !== "wrap") entry.command = [program, ...wrap, ...entry.command];
};

/**
 * What tells the binary which server this is, without our wrapper.
 * @type {(entry: ServerEntry) => ServerEntry}
 */
export const identityOf = ({ command, cwd, environment, url, headers }) => {
  const bare = command?.[1] === "wrap" ? command.slice(command.indexOf("--") + 1) : command;
  return { command: bare, cwd, environment, url, headers };
};
