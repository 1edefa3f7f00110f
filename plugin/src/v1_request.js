// Hides tools from a request of OpenCode 1, and adds the proxy tool. No hook of its own can, but the AI SDK inside it
// shows each request to its telemetry integrations, by reference, whether or not telemetry is on.
import { namespacesIn, withoutSignatures } from "./catalog.js";
import { PROXY_TOOL } from "./names.js";
import { proxyDescription } from "./proxy.js";
import { quietly } from "./support.js";
import { proxyToolOfV1 } from "./v1_proxy.js";
/** @import { ToolName } from "./names.js" */
/** @import { Project } from "./project.js" */
/** @import { Definition } from "./servers.js" */
/** @import { SdkTool } from "./v1_proxy.js" */

/**
 * @typedef {object} SdkRequest
 * @property {Record<string, SdkTool>} tools Each tool that the agent may call.
 * @property {string[]} activeTools The names that are sent. A tool that is left out here stays callable.
 * @property {{ sessionId?: string }} [metadata]
 */
/** @typedef {{ folder?: string, onStart: (request: SdkRequest) => Promise<unknown> }} Integration */

/** @type {{ AI_SDK_TELEMETRY_INTEGRATIONS?: Integration[] }} */
const sdkGlobals = /** @type {any} */ (globalThis);

export class RequestsV1 {
  #project;
  /** @type {Integration | undefined} */
  #integration;
  /** @type {Set<string>} The tools that are no server's, though their names may look so. */
  #otherTools = new Set();
  /** @type {Set<string>} */
  scriptCalls = new Set();
  hasSeenOne = false;

  /** @param {Project} project */
  constructor(project) {
    this.#project = project;
  }

  /** @param {string} folder */
  listen(folder) {
    this.#integration = { folder, onStart: (request) => quietly(() => this.#edit(request)) };
    // Release 1.14 loads a project anew without telling the plugins that it had.
    const others = (sdkGlobals.AI_SDK_TELEMETRY_INTEGRATIONS ?? []).filter((each) => each.folder !== folder);
    sdkGlobals.AI_SDK_TELEMETRY_INTEGRATIONS = [...others, this.#integration];
  }

  stop() {
    const others = sdkGlobals.AI_SDK_TELEMETRY_INTEGRATIONS?.filter((each) => each !== this.#integration);
    sdkGlobals.AI_SDK_TELEMETRY_INTEGRATIONS = others;
  }

  /**
   * @param {string} name
   * @returns {ToolName}
   */
  toolNamed(name) {
    return { name, server: this.#otherTools.has(name) ? undefined : this.#project.servers.ownerOf(name) };
  }

  /** @param {Record<string, SdkTool>} tools */
  async #learn(tools) {
    const project = this.#project;
    const { servers } = project;
    const names = Object.keys(tools);
    const isMcp = (/** @type {string} */ name) => tools[name].type === "dynamic";
    const isAsKnown = (/** @type {string} */ name) => {
      if (!isMcp(name)) return this.#otherTools.has(name);
      return servers.isShownAs(name, tools[name].description);
    };
    if (names.every(isAsKnown)) return;
    // Another plugin, or a client, can add a server at any time.
    if (names.some((name) => isMcp(name) && !servers.ownerOf(name))) await quietly(() => project.refreshStatuses());
    /** @type {Map<string, Map<string, Definition>>} */
    const byServer = new Map();
    for (const [name, { description, inputSchema }] of Object.entries(tools)) {
      if (isMcp(name)) this.#otherTools.delete(name);
      else this.#otherTools.add(name);
      const { server } = this.toolNamed(name);
      if (server === undefined) continue;
      const definitions = byServer.get(server) ?? new Map();
      definitions.set(name, { name: name.slice(server.length + 1), description, inputSchema: inputSchema.jsonSchema });
      byServer.set(server, definitions);
    }
    for (const [server, definitions] of byServer) servers.noteTools(server, definitions, { isComplete: false });
  }

  /** @param {SdkRequest} request */
  async #edit({ tools, activeTools, metadata }) {
    const project = this.#project;
    const sight = project.sights.get(metadata?.sessionId ?? "");
    if (!sight || !Array.isArray(activeTools)) return;
    this.hasSeenOne = true;
    if (!activeTools.length) return;
    await this.#learn(tools);

    const hiddenServers = new Set();
    const shown = activeTools.filter((name) => {
      const tool = this.toolNamed(name);
      if (sight.shows(tool)) return true;
      hiddenServers.add(tool.server);
      return false;
    });
    const catalog = tools.execute?.description ?? "";
    const scripted = namespacesIn(catalog);
    if (scripted.size) tools.execute = { ...tools.execute, description: withoutSignatures(catalog, sight) };
    for (const server of scripted.keys()) {
      if (!sight.showsServer(server)) hiddenServers.add(server);
    }
    if (sight.hasProxy && hiddenServers.size) {
      const offer = { project, sight, tools, scripted, scriptCalls: this.scriptCalls };
      const description = proxyDescription(sight, [...hiddenServers], { isCodeMode: scripted.size > 0 });
      tools[PROXY_TOOL] = proxyToolOfV1(offer, description);
      if (!shown.includes(PROXY_TOOL)) shown.push(PROXY_TOOL);
    }
    activeTools.splice(0, activeTools.length, ...shown);
  }
}
