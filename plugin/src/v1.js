// The hooks of OpenCode 1. Until the `config` hook has lifted our disables, the others do nothing.
import { Binary } from "./binary.js";
import { DEFAULT_OUTPUT_BYTES, withShortLines } from "./long_lines.js";
import { Project, failureToGuard } from "./project.js";
import { rule } from "./rules.js";
import { settingsFromFiles } from "./settings.js";
import { quietly } from "./support.js";
import { configuredAgents, liftDisables, prepareServers, undoOlderCopy } from "./v1_config.js";
import { HostV1 } from "./v1_host.js";
import { RequestsV1 } from "./v1_request.js";
/** @import { Agent } from "./agents.js" */
/** @import { Trouble } from "./helper.js" */
/** @import { Copy } from "./copies.js" */
/** @import { Content } from "./long_lines.js" */
/** @import { Config } from "./v1_config.js" */

/**
 * @typedef {{ id: string, type: string, text?: string, synthetic?: boolean, messageID?: string, sessionID?: string }} Part
 * @typedef {{ id: string, sessionID: string, agent: string, tools?: Record<string, boolean> }} UserMessage
 * @typedef {{ tool: string, sessionID: string, callID: string }} CallEvent
 */

/**
 * Adds a text that the model reads and the TUI does not show. Parts are sorted by their IDs.
 * @type {(message: UserMessage, parts: Part[], text: string) => void}
 */
const addPart = (message, parts, text) => {
  const lastId = parts.map((part) => part.id).toSorted().at(-1);
  if (!lastId) return;
  parts.push({ id: `${lastId}z`, messageID: message.id, sessionID: message.sessionID, type: "text", text, synthetic: true });
};

class PluginV1 {
  #config;
  #host;
  #project;
  #requests;
  #hasSentRequest = false;
  /** OpenCode's own client for models shows us no request. */
  #canHide = !["1", "true"].includes(process.env.OPENCODE_EXPERIMENTAL_NATIVE_LLM ?? "");

  /** @param {any} client @param {Config} config @param {Binary} binary */
  constructor(client, config, binary) {
    this.#config = config;
    this.#host = new HostV1(client, config);
    this.#project = new Project(this.#host, binary);
    this.#requests = new RequestsV1(this.#project);
  }

  /** Returns whether it is at work. @param {string} folder @param {Copy} copy */
  async start(folder, copy) {
    const project = this.#project;
    const answered = await project.helper.settings();
    undoOlderCopy(this.#config);
    const agents = configuredAgents(this.#config);
    project.settings = answered ?? settingsFromFiles(copy.lockFolders(), agents);
    if (!liftDisables(this.#config, project.settings)) {
      await project.helper.noteTrouble("cannot-lift");
      return false;
    }
    prepareServers(this.#config, project);
    project.noteDescriptions(agents);
    this.#requests.listen(folder);
    void project.hints.prepare();
    return true;
  }

  /** @param {UserMessage} message @param {Part[]} parts */
  async onMessage(message, parts) {
    const project = this.#project;
    // Other plugins may have added servers since our `config` hook.
    if (!project.isGuarding) await quietly(() => prepareServers(this.#config, project));
    project.isGuarding = true;
    const isItsSubagent = (/** @type {Agent} */ { name, subagent }) => name === message.agent && subagent !== undefined;
    let session;
    let agents;
    try {
      agents = await this.#host.agents();
      session = await this.#host.recentSession(message.sessionID);
    } catch (cause) {
      project.sights.delete(message.sessionID);
      if (configuredAgents(this.#config).some(isItsSubagent)) throw failureToGuard(cause);
      return;
    }
    // Release 1.14 sends these with each task, and OpenCode would put them in place of the session's rules.
    const tools = message.tools ?? {};
    const messageRules = Object.entries(tools).map(([name, isOn]) => rule(name, isOn ? "allow" : "deny"));
    const { isRuled, note } = await project.admit({ ...session, agent: message.agent }, agents, messageRules);
    if (isRuled) Object.keys(tools).forEach((name) => delete tools[name]);
    if (note) addPart(message, parts, note);
    if (!this.#canHide) return;
    const typed = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text);
    const hint = await quietly(() => project.hints.forMessage(message.sessionID, typed.join("\n")));
    if (hint) addPart(message, parts, hint);
  }

  /**
   * OpenCode can change the agent with no message of the user's, as when a plan is approved.
   * @param {{ sessionID: string, agent: string, message: UserMessage }} request
   */
  async beforeRequest({ sessionID, agent, message }) {
    const isHousekeeping = agent !== message.agent;
    if (isHousekeeping) return;
    this.#hasSentRequest = true;
    if (!this.#canHide) this.#project.record.countRequest(sessionID, { charsSaved: 0, hasHidden: false });
    if (this.#project.sights.get(sessionID)?.agent.name === agent) return;
    const [session, agents] = await Promise.all([this.#host.session(sessionID), this.#host.agents()]);
    this.#project.look({ ...session, agent }, agents);
  }

  /** @param {string | undefined} session @param {string[]} system */
  async editSystemPrompt(session, system) {
    if (this.#canHide) await this.#requests.editSystemPrompt(session ?? "", system);
  }

  /** @param {CallEvent} call @param {unknown} args */
  beforeCall({ tool, sessionID }, args) {
    this.#host.noteCall(sessionID, tool, args);
    this.#project.checkCall(sessionID, this.#requests.toolNamed(tool));
  }

  /** @param {CallEvent} call @param {{ content?: Content[], output?: string }} result An MCP tool's has `content`, not cut yet. */
  async afterCall({ tool, sessionID, callID }, result) {
    const { hints, record } = this.#project;
    if (!Array.isArray(result?.content)) {
      const signatures = this.#canHide && (await hints.forResult(sessionID, tool, result?.output ?? ""));
      if (signatures) result.output += `\n${signatures}`;
      return;
    }
    const limit = this.#config.tool_output?.max_bytes ?? DEFAULT_OUTPUT_BYTES;
    record.countCall(sessionID, this.#requests.toolNamed(tool), { content: result.content, limit });
    // A call inside a script has the ID `OUTER/1`. Unless the script is ours, it may go on to parse the text.
    const script = /^(.*)\/\d+$/.exec(callID)?.[1];
    if (script !== undefined && !this.#requests.scriptCalls.has(script)) return;
    result.content = withShortLines(result.content, limit);
  }

  /** @returns {Promise<Trouble>} */
  async #trouble() {
    const { disables } = this.#project.settings;
    const hasDisable = (/** @type {Agent} */ { rules }) =>
      rules.some((each) => each.action === "deny" && disables.includes(each.permission));
    if ((await this.#host.agents()).every(hasDisable)) return "cannot-lift";
    return this.#canHide ? null : "cannot-hide";
  }

  /** @param {{ type: string, properties: any }} event */
  async onEvent({ type, properties }) {
    if (type === "session.created") this.#host.noteCreation(properties.info);
    if (type === "session.updated") this.#host.noteUpdate(properties.info);
    if (type === "session.compacted") await this.#project.noteCompaction(properties.sessionID);
    if (type === "message.removed") await this.#project.hints.forget(properties.sessionID);
    if (type === "session.idle") await this.#onIdle(properties?.sessionID);
  }

  /** Between turns nobody waits for us, but a child's caller does. @param {string} session */
  async #onIdle(session) {
    const project = this.#project;
    if (!this.#hasSentRequest || project.sights.get(session)?.isChild) return;
    this.#canHide = this.#requests.hasSeenOne;
    await project.helper.noteTrouble(await this.#trouble());
    await project.refreshStatuses();
    await project.hints.prepare();
  }

  stop() {
    this.#requests.stop();
  }
}

/** @type {(input: { client: any, directory: string }, copy: Copy) => Record<string, (...args: any[]) => Promise<unknown>>} */
export const hooksOfV1 = ({ client, directory }, copy) => {
  /** @type {Binary | undefined} */
  let binary;
  /** @type {PluginV1 | undefined} */
  let plugin;
  /** @param {Config} config */
  const start = async (config) => {
    if (!copy.isServing()) return;
    const health = await quietly(() => client["_client"].get({ url: "/global/health" }));
    binary = new Binary(directory, health?.data?.version ?? "1.14.0");
    const starting = new PluginV1(client, config, binary);
    if (await starting.start(directory, copy)) plugin = starting;
  };
  return {
    config: (config) => quietly(() => start(config)),
    "chat.message": async (_, { message, parts }) => plugin?.onMessage(message, parts),
    "chat.params": (request) => quietly(() => plugin?.beforeRequest(request)),
    "experimental.chat.system.transform": (request, output) =>
      quietly(() => plugin?.editSystemPrompt(request.sessionID, output.system)),
    "tool.execute.before": async (call, output) => plugin?.beforeCall(call, output?.args),
    "tool.execute.after": (call, result) => quietly(() => plugin?.afterCall(call, result)),
    event: (input) => quietly(() => plugin?.onEvent(input.event)),
    dispose: () =>
      quietly(() => {
        plugin?.stop();
        return binary?.stop();
      }),
  };
};
