// The servers and tools of OpenCode 2: prepares them as they load, and keeps track of them.
import { isRouter, prepareRouter, wrapIfLazy } from "./entries.js";
import { stemOf } from "./names.js";
import { isDirect } from "./settings.js";
import { sizeOfTool } from "./support.js";
/** @import { ServerEntry } from "./entries.js" */
/** @import { ToolName } from "./names.js" */
/** @import { Project } from "./project.js" */
/** @import { Definition } from "./servers.js" */

/**
 * @typedef {{ namespace?: string, codemode?: boolean, pinned?: boolean, permission?: string }} ToolOptions
 * @typedef {{ id: string, name: string, description: string, input: object, options?: ToolOptions }} NativeTool
 */
/**
 * @typedef {object} ToolEditor
 * @property {() => NativeTool[]} list
 * @property {(id: string, change: (tool: NativeTool) => void) => void} update
 */
/**
 * @typedef {object} ServerEditor
 * @property {() => [string, ServerEntry][]} list
 * @property {(name: string, change: (entry: ServerEntry) => void) => void} update
 */

const MOST_WAIT_MS = 4000;
/** OpenCode registers a server's tools 100 ms after it connects. One that has none by then may have none at all. */
const REGISTERING_MS = 500;
const POLL_MS = 25;

/** OpenCode's own tools, which look like those of a server named `opencode`. */
const MANAGING_TOOL = /^opencode_(?:models|session_\w+|worktree_\w+|list_mcp_resources|read_mcp_resource)$/;

export class ToolsV2 {
  #context;
  #project;
  /** @type {Map<string, string>} The server of each MCP tool. */
  #owners = new Map();
  /** @type {Set<string>} */
  #outsideCodeMode = new Set();
  #isStale = true;
  /** @type {Map<string, number>} The servers that we have moved into code mode, and the size that their tools had outside it. */
  moved = new Map();

  /** @param {any} context @param {Project} project */
  constructor(context, project) {
    this.#context = context;
    this.#project = project;
  }

  /** @param {NativeTool} tool */
  #serverOf({ id, options }) {
    const namespace = options?.namespace;
    if (namespace === undefined || options?.permission || MANAGING_TOOL.test(id)) return undefined;
    return this.#project.servers.has(namespace) ? namespace : undefined;
  }

  /**
   * @param {string} name
   * @returns {ToolName}
   */
  toolNamed(name) {
    return { name, server: this.#owners.get(name) };
  }

  /** @param {string} name */
  isOpenCodes(name) {
    return MANAGING_TOOL.test(name);
  }

  /** Whether an MCP tool is called inside `execute`. @param {string} name */
  isScripted(name) {
    return !this.#outsideCodeMode.has(name);
  }

  /** @param {ServerEditor} editor */
  prepareServers(editor) {
    const { servers, settings, helper } = this.#project;
    for (const [name] of editor.list()) {
      editor.update(name, (entry) => {
        if (isRouter(name, entry, settings)) {
          servers.noteRouter(name);
          if (!prepareRouter(entry, helper.binary.program)) entry.disabled = true;
        }
        servers.noteFacts(name, { entry });
        wrapIfLazy(name, entry, settings, helper.binary.program);
      });
    }
  }

  /** OpenCode runs this whenever its tools change. @param {ToolEditor} editor */
  prepareTools(editor) {
    const { servers, settings } = this.#project;
    this.#isStale = true;
    this.moved.clear();
    for (const tool of editor.list()) {
      const server = this.#serverOf(tool);
      const change = (/** @type {ToolOptions} */ options) =>
        editor.update(tool.id, (draft) => (draft.options = { ...draft.options, ...options }));
      if (MANAGING_TOOL.test(tool.id) || servers.routers.has(server ?? "") || settings.pins.includes(tool.id)) {
        // The catalog has a budget, and the servers that we cut from it would first have pushed these out.
        change({ pinned: true });
      } else if (server !== undefined && tool.options?.codemode === false && !isDirect(settings, server)) {
        // Outside code mode, a tool that is left out of a request cannot be called.
        change({ codemode: true });
        this.moved.set(server, (this.moved.get(server) ?? 0) + sizeOfTool(tool.id, tool.description, tool.input));
      }
    }
  }

  async refresh() {
    if (!this.#isStale) return;
    const { servers } = this.#project;
    const serversBefore = servers.stems().length;
    await this.#project.refreshStatuses();
    // A later plugin has added a server, whose tools `prepareTools` could not tell from others.
    if (servers.stems().length > serversBefore) await this.#context.tool.reload();
    /** @type {NativeTool[]} */
    const tools = await this.#context.tool.list();
    this.#isStale = false;
    /** @type {Map<string, Map<string, Definition>>} */
    const byServer = new Map();
    this.#owners = new Map();
    this.#outsideCodeMode = new Set(tools.filter((tool) => tool.options?.codemode === false).map((tool) => tool.id));
    for (const tool of tools) {
      const server = this.#serverOf(tool);
      if (server === undefined) continue;
      const definitions = byServer.get(server) ?? new Map();
      definitions.set(tool.id, { name: tool.name, description: tool.description, inputSchema: tool.input });
      byServer.set(server, definitions);
      this.#owners.set(tool.id, server);
    }
    for (const [server, definitions] of byServer) servers.noteTools(server, definitions, { isComplete: true });
  }

  /** The first request does not wait for the servers, and the proxy tool would have nothing behind it. */
  async awaitServers() {
    const { host } = this.#project;
    const limit = Date.now() + MOST_WAIT_MS;
    let lastPending = Date.now();
    while (Date.now() < Math.min(limit, lastPending + REGISTERING_MS)) {
      this.#isStale = true;
      await this.refresh();
      const statuses = Object.entries(await host.statuses());
      const listed = new Set(this.#owners.values());
      if (statuses.some(([, status]) => status === "pending")) lastPending = Date.now();
      else if (statuses.every(([name, status]) => status !== "connected" || listed.has(stemOf(name)))) return;
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
  }
}
