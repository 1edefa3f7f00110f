// Hides tools from a request of OpenCode 1, and adds the proxy tool. No hook of its own can, but the AI SDK inside it
// shows each request to its telemetry integrations, by reference, whether or not telemetry is on.
import { instructionsIn, namespacesIn, withoutInstructions, withoutOurAdditions, withoutSignatures } from "./catalog.js";
import { PROXY_TOOL } from "./names.js";
import { proxyDescription } from "./proxy.js";
import { quietly, remember, sizeOfTool, sizeOnTheWire } from "./support.js";
import { proxyToolOfV1 } from "./v1_proxy.js";
/** @import { ToolName } from "./names.js" */
/** @import { Project } from "./project.js" */
/** @import { Definition } from "./servers.js" */
/** @import { SdkTool } from "./v1_proxy.js" */

/**
 * @typedef {object} SdkRequest
 * @property {Record<string, SdkTool>} tools Each tool that the agent may call.
 * @property {string[]} activeTools The names that are sent. A tool that is left out here stays callable.
 * @property {{ role: string, content: unknown }[]} [messages]
 * @property {{ sessionId?: string }} [metadata]
 */
/** @typedef {{ folder?: string, onStart: (request: SdkRequest) => Promise<unknown> }} Integration */

/** @type {{ AI_SDK_TELEMETRY_INTEGRATIONS?: Integration[] }} */
const sdkGlobals = /** @type {any} */ (globalThis);

/** @type {(text: string) => string} */
const withoutFinalHint = (text) => {
  const start = text.lastIndexOf("\n<mcp-hint>");
  return start >= 0 && text.endsWith("</mcp-hint>") ? text.slice(0, start) : text;
};

export class RequestsV1 {
  #project;
  /** @type {Integration | undefined} */
  #integration;
  /** @type {Set<string>} The tools that are no server's, though their names may look so. */
  #otherTools = new Set();
  /** @type {Set<string>} */
  scriptCalls = new Set();
  hasSeenOne = false;
  /** @type {Map<string, number>} What each session's next request has lost in its system prompt. */
  #savedInSystemPrompt = new Map();
  /** @type {Map<string, { description?: string, size: number }>} A thousand schemas take long to measure. */
  #toolSizes = new Map();
  /** @type {Map<string, true>} The sessions that have made a request. */
  #begunSessions = new Map();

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

  /** Returns whether they told anything new. @param {Record<string, SdkTool>} tools */
  async #learn(tools) {
    const project = this.#project;
    const { servers } = project;
    const names = Object.keys(tools);
    const isMcp = (/** @type {string} */ name) => tools[name].type === "dynamic";
    const isAsKnown = (/** @type {string} */ name) => {
      if (!isMcp(name)) return this.#otherTools.has(name);
      return servers.isShownAs(name, tools[name].description);
    };
    if (names.every(isAsKnown)) return false;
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
    return true;
  }

  /** This comes just before the request. @param {string} session @param {string[]} system */
  async editSystemPrompt(session, system) {
    const { hints, sights, servers } = this.#project;
    const sight = sights.get(session);
    if (!sight || !system.length) return;
    const sizeBefore = sizeOnTheWire(system);
    for (const [position, text] of system.entries()) {
      for (const [name, instructions] of instructionsIn(text)) servers.noteInstructions(name, instructions);
      system[position] = withoutInstructions(text, sight);
    }
    const signatures = await hints.forSystemPrompt(session, system.join("\n"));
    if (signatures) system[system.length - 1] += `\n${signatures}`;
    remember(this.#savedInSystemPrompt, session, sizeBefore - sizeOnTheWire(system));
  }

  /**
   * The system prompt is edited before a request shows its tools, so it lacks the signatures of those that no cache has.
   * Returns how many characters they add.
   * @param {string} session @param {SdkRequest["messages"]} messages
   */
  async #renewSignatures(session, messages = []) {
    const system = messages.filter(({ role, content }) => role === "system" && typeof content === "string");
    const last = system.at(-1);
    if (!last) return 0;
    const sizeBefore = sizeOnTheWire(last.content);
    const lastText = withoutFinalHint(String(last.content));
    const { hints } = this.#project;
    hints.forgetSystemPrompts(session);
    const signatures = await hints.forSystemPrompt(session, [...system.slice(0, -1).map(({ content }) => content), lastText].join("\n"));
    last.content = signatures ? `${lastText}\n${signatures}` : lastText;
    return sizeOnTheWire(last.content) - sizeBefore;
  }

  /** @param {string} name @param {SdkTool} tool */
  #sizeOf(name, { description, inputSchema }) {
    let known = this.#toolSizes.get(name);
    if (!known || known.description !== description) {
      known = { description, size: sizeOfTool(name, description, inputSchema.jsonSchema) };
      this.#toolSizes.set(name, known);
    }
    return known.size;
  }

  /** @param {SdkRequest} request */
  async #edit({ tools, activeTools, messages, metadata }) {
    const project = this.#project;
    const { routers } = project.servers;
    const session = metadata?.sessionId ?? "";
    const sight = project.sights.get(session);
    if (!sight || !Array.isArray(activeTools)) return;
    this.hasSeenOne = true;
    if (!activeTools.length) return;
    const hasLearned = await this.#learn(tools);

    let charsSaved = this.#savedInSystemPrompt.get(session) ?? 0;
    if (hasLearned && !this.#begunSessions.has(session)) charsSaved -= await this.#renewSignatures(session, messages);
    remember(this.#begunSessions, session, true);
    const hiddenServers = new Set();
    const shown = [];
    for (const name of activeTools) {
      const tool = this.toolNamed(name);
      const isOurs = routers.has(tool.server ?? "");
      if (sight.shows(tool)) {
        shown.push(name);
        if (isOurs) charsSaved -= this.#sizeOf(name, tools[name]);
      } else {
        hiddenServers.add(tool.server);
        if (tool.server !== undefined && !isOurs) charsSaved += this.#sizeOf(name, tools[name]);
      }
    }
    const catalog = tools.execute?.description ?? "";
    const scripted = namespacesIn(catalog);
    if (scripted.size) {
      // `OPENCODE_EXPERIMENTAL` switches code mode on too, in the releases that have it.
      project.host.callsThroughScripts = true;
      const description = withoutSignatures(catalog, sight);
      tools.execute = { ...tools.execute, description };
      charsSaved += sizeOnTheWire(withoutOurAdditions(catalog, { routers, moved: new Set() })) - sizeOnTheWire(description);
    }
    for (const server of scripted.keys()) {
      if (!sight.showsServer(server)) hiddenServers.add(server);
    }
    if (sight.hasProxy && hiddenServers.size) {
      const offer = { project, session, sight, tools, scripted, scriptCalls: this.scriptCalls };
      const description = proxyDescription(sight, [...hiddenServers], { isCodeMode: scripted.size > 0 });
      tools[PROXY_TOOL] = proxyToolOfV1(offer, description);
      if (!shown.includes(PROXY_TOOL)) shown.push(PROXY_TOOL);
      charsSaved -= this.#sizeOf(PROXY_TOOL, tools[PROXY_TOOL]);
    }
    activeTools.splice(0, activeTools.length, ...shown);
    project.record.countRequest(session, { charsSaved, hasHidden: true });
  }
}
