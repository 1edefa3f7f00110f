// How OpenCode names servers and tools.

export const PROXY_TOOL = "triage_mcp_proxy";

/**
 * @typedef {object} ToolName
 * @property {string} name As the model sees it, such as `gh_get_issue`.
 * @property {string} [server] The stem of its server's name. Only an MCP tool has one.
 */

/**
 * A server's name as it stands in the names of its tools: `my.db` gives `my_db`.
 * @type {(server: string) => string}
 */
export const stemOf = (server) => server.replace(/[^\w-]/g, "_");

/**
 * The longest of `stems` that a tool's name starts with: `gh_ci`, and not `gh`, for `gh_ci_run`.
 * @type {(tool: string, stems: { has: (stem: string) => boolean }) => string | undefined}
 */
export const serverByPrefix = (tool, stems) => {
  for (let end = tool.lastIndexOf("_"); end > 0; end = tool.lastIndexOf("_", end - 1)) {
    if (stems.has(tool.slice(0, end))) return tool.slice(0, end);
  }
  return undefined;
};

/**
 * The name under which rules judge a tool.
 * @type {(tool: string) => string}
 */
export const permissionOf = (tool) => (["write", "patch", "apply_patch"].includes(tool) ? "edit" : tool);
