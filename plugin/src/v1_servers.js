// Keeps OpenCode 1 from starting the proxied servers. The binary starts each as the files define it,
// so one that another plugin changes or switches off is left to OpenCode.
import { PLUGIN_VARIABLE } from "./helper.js";
import { isSame } from "./rules.js";
/** @import { Proxied } from "./helper.js" */
/** @import { Config, ServerEntry } from "./v1_config.js" */

/** @type {(entry: ServerEntry) => unknown[]} */
const identity = ({ command, url, environment, headers }) => [command ?? url, Object.entries({ ...environment, ...headers }).toSorted()];

/** @type {(entry: ServerEntry | undefined) => boolean} */
const isHeld = (entry) => Boolean(entry && Object.getOwnPropertyDescriptor(entry, "enabled")?.get);

/**
 * Other plugins change the config before and after us, so each read of `config.mcp` looks anew.
 * Returns a function that names the servers which are still ours to proxy.
 * @type {(config: Config, servers: Proxied[]) => () => string[]}
 */
export const holdServers = (config, servers) => {
  let entries = config.mcp ?? {};
  /** @type {(server: Proxied, entry: ServerEntry) => boolean} */
  const isAsInFiles = (server, entry) => isSame(identity(server.entry), identity(entry));

  /** @type {(server: Proxied, entry: ServerEntry) => void} */
  const hold = (server, entry) => {
    const get = () => !isAsInFiles(server, entry);
    const set = (/** @type {boolean} */ value) => {
      if (!value) Object.defineProperty(entry, "enabled", { value, enumerable: true, writable: true, configurable: true });
    };
    // Not enumerable, so that a copy of the entry is not switched off.
    Object.defineProperty(entry, "enabled", { get, set, enumerable: false, configurable: true });
  };
  const get = () => {
    for (const server of servers) {
      const entry = entries[server.name];
      if (entry && !isHeld(entry) && entry.enabled !== false) hold(server, entry);
    }
    return entries;
  };
  const set = (/** @type {Config["mcp"]} */ value) => {
    entries = value ?? {};
  };
  for (const [name, entry] of Object.entries(entries)) {
    const mayBeOurs = entry.command?.[1] === "serve" && !servers.some((own) => own.name === name);
    if (mayBeOurs) entry.environment = { ...entry.environment, [PLUGIN_VARIABLE]: "1" };
  }
  Object.defineProperty(config, "mcp", { get, set, enumerable: true, configurable: true });
  return () => servers.filter((own) => isHeld(get()[own.name]) && isAsInFiles(own, entries[own.name])).map(({ name }) => name);
};
