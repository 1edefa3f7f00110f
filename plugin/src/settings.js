// The user's choices. The binary gives them; without it, the lock files and the subagents tell enough.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { stemOf } from "./names.js";
/** @import { Agent } from "./agents.js" */

/**
 * @typedef {object} Settings
 * @property {Record<string, { mode: string, wrap?: string[] | null }>} servers By the stem of each name.
 * @property {string} defaultMode For a server that no file names.
 * @property {string[]} pins
 * @property {string[]} disables The top-level keys that are ours.
 * @property {string} router The name of our entry under `mcp`.
 * @property {string[]} watch The files on which all this depends.
 */
/** @typedef {{ disable?: boolean, mode?: string, pins?: Record<string, boolean> }} LockedServer */

const LOCK_FILES = ["mcp-triage.json", "mcp-triage.local.json"];
const LOCK_VERSION = 4;

/** @type {(answer: any) => Settings | undefined} */
export const settingsFromAnswer = (answer) => {
  if (!answer?.servers || ![answer.pins, answer.disables, answer.watch].every(Array.isArray)) return undefined;
  const servers = Object.entries(answer.servers).map(([name, server]) => [stemOf(name), server]);
  return { ...answer, servers: Object.fromEntries(servers) };
};

/** @type {(file: string) => [string, LockedServer | null][]} */
const lockedServers = (file) => {
  try {
    const lock = JSON.parse(readFileSync(file, "utf8").trimStart());
    return lock.version === LOCK_VERSION && lock.enabled !== false ? Object.entries(lock.servers) : [];
  } catch {
    return [];
  }
};

/**
 * Covers only the servers that have entries of ours. `lockFolders` has the weakest first.
 * @type {(lockFolders: string[], agents: Agent[]) => Settings}
 */
export const settingsFromFiles = (lockFolders, agents) => {
  const watch = lockFolders.flatMap((folder) => LOCK_FILES.map((name) => join(folder, name)));
  /** @type {Settings} */
  const settings = { servers: {}, defaultMode: "direct", pins: [], disables: [], router: "triage", watch };
  for (const { subagent } of agents) {
    for (const server of subagent?.servers ?? []) {
      settings.servers[server] = { mode: "subagent" };
      if (!subagent?.hasDenyList) settings.disables.push(`${server}_**`);
    }
  }
  /** @type {Record<string, boolean>} A later `false` takes a pin back. */
  const pins = {};
  for (const [name, locked] of watch.flatMap(lockedServers)) {
    const server = stemOf(name);
    if (locked?.disable === true) settings.disables.push(`${server}_**`);
    if (locked?.disable === true || locked?.mode) settings.servers[server] = { mode: locked.mode ?? "subagent" };
    Object.assign(pins, locked?.pins);
  }
  settings.pins = Object.keys(pins).filter((tool) => pins[tool]);
  return settings;
};

/** @type {(settings: Settings, server: string) => boolean} */
export const isDirect = (settings, server) => (settings.servers[server]?.mode ?? settings.defaultMode) === "direct";

/**
 * A text that differs once one of these files has changed, come or gone.
 * @type {(files: string[]) => string}
 */
export const stampOf = (files) => {
  const stamps = files.map((file) => {
    try {
      const status = statSync(file, { throwIfNoEntry: false });
      return [status?.ino, status?.size, status?.mtimeMs];
    } catch {
      return [];
    }
  });
  return JSON.stringify(stamps);
};
