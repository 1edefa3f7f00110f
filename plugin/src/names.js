// How OpenCode names servers and tools.

export const PROXY_TOOL = "triage_mcp_proxy";

const EDITING_TOOLS = new Set(["write", "patch", "apply_patch"]);

/**
 * @typedef {object} ToolName
 * @property {string} name As the model sees it, such as `gh_get_issue`.
 * @property {string} [server] The stem of its server's name. Only an MCP tool has one.
 */

/** @type {(left: ToolName[], right: ToolName[]) => boolean} */
export const haveSameNames = (left, right) =>
  left === right || (left.length === right.length && left.every((tool, position) => tool.name === right[position].name));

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
export const permissionOf = (tool) => (EDITING_TOOLS.has(tool) ? "edit" : tool);
