// The config that both stand-ins for OpenCode start from, in version 1's shape.
import { rule } from "../../src/rules.js";

export const SERVERS = ["gh", "db"];
export const VERBS = ["read", "delete"];
export const PROXY = "triage_mcp_proxy";

export const subagentEntry = (server, added = {}) => ({
  mode: "subagent",
  prompt: "Do the task with your MCP tools. If you have none, say that the mcp-triage plugin is not loaded.",
  permission: { "*": "deny", [`mcp-triage:${server}`]: "deny", ...added },
});

/** As an older or a `--no-plugin` install writes it. */
export const denyListEntry = (server) => {
  const keys = [`mcp-triage:${server}`, "bash", "shell", "edit", "skill", "todowrite", "question", "webfetch", "websearch"];
  return { mode: "subagent", permission: Object.fromEntries(keys.map((key) => [key, "deny"])) };
};

/** After a plain `enable`, with the user's own top-level rules and agents. */
export const enabledConfig = ({ permission = {}, agent = {}, ...more } = {}) => ({
  mcp: {
    ...Object.fromEntries(SERVERS.map((name) => [name, { command: ["serve-mcp", name] }])),
    triage: { command: ["mcp-triage", "serve", "--prefixed"], environment: { MCP_TRIAGE_MANAGED: "1" } },
  },
  permission: { "gh_**": "deny", "db_**": "deny", ...permission },
  agent: {
    build: { mode: "primary" },
    plan: { mode: "primary" },
    general: { mode: "subagent" },
    compaction: { mode: "primary" },
    ...Object.fromEntries(SERVERS.map((name) => [name, subagentEntry(name)])),
    ...agent,
  },
  ...more,
});

export const rulesOf = (map = {}) =>
  Object.entries(map).flatMap(([key, setting]) =>
    typeof setting === "string" ? rule(key, setting) : Object.entries(setting).map(([pattern, action]) => rule(key, action, pattern)),
  );

export const resolvedRules = (config, name) => [rule("*", "allow"), ...rulesOf(config.permission), ...rulesOf(config.agent[name].permission)];

export const servingCopy = (lockFolder) => ({ isServing: () => true, lockFolders: () => [lockFolder] });
