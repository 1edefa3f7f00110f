// Hides tools from a request of OpenCode 2, and puts each saved hint beside its message.
import { hasNoNews, instructionsIn, namespacesIn, withoutInstructions, withoutSignatures } from "./catalog.js";
import { PROXY_TOOL } from "./names.js";
import { proxyDescription } from "./proxy.js";
/** @import { Filter } from "./catalog.js" */
/** @import { Project } from "./project.js" */
/** @import { Sight } from "./sight.js" */
/** @import { ToolsV2 } from "./v2_tools.js" */

/**
 * @typedef {{ type: string, text: string }} Text
 * @typedef {{ role: string, content: Text[], metadata?: Record<string, unknown> }} NativeMessage
 */
/**
 * @typedef {object} NativeRequest
 * @property {string} sessionID
 * @property {string} agent
 * @property {Text[]} system
 * @property {NativeMessage[]} messages
 * @property {Record<string, object>} tools
 */

/** A hint is saved in its message's metadata, so it outlasts a restart and a fork. */
export const HINT_KEY = "mcp-triage/hint";

/** @type {(message: NativeMessage) => NativeMessage} */
const withHint = (message) => {
  const hint = message.metadata?.[HINT_KEY];
  if (typeof hint !== "string") return message;
  const last = message.content.findLastIndex((part) => part.type === "text");
  if (last < 0) return message;
  const part = message.content[last];
  return { ...message, content: message.content.with(last, { ...part, text: `${part.text}\n\n${hint}` }) };
};

/**
 * A catalog also has namespaces that are no server's, such as `opencode`.
 * @type {(project: Project, sight: Sight, tools: ToolsV2) => Filter}
 */
const catalogFilter = ({ servers }, sight, tools) => ({
  shows: (tool) => sight.shows(servers.has(tool.server) && !tools.isOpenCodes(tool.name) ? tool : { name: tool.name }),
  showsServer: (server) => (servers.has(server) ? sight.showsServer(server) : !sight.agent.subagent),
});

/**
 * Returns false if the request keeps tools that should have left it.
 * @type {(request: NativeRequest, project: Project, sight: Sight, tools: ToolsV2) => boolean}
 */
export const editRequest = (request, project, sight, tools) => {
  const hiddenServers = [...new Set(sight.hiddenTools().map((tool) => tool.server))];
  const proxy = request.tools[PROXY_TOOL];
  if (proxy && sight.hasProxy && hiddenServers.length) {
    request.tools[PROXY_TOOL] = { ...proxy, description: proxyDescription(sight, hiddenServers, { isCodeMode: true }) };
  } else {
    delete request.tools[PROXY_TOOL];
  }
  // An agent without `execute` has every tool here. The proxy could not call one that is deleted, so with it they stay.
  if (!sight.hasProxy) {
    const hidden = Object.keys(request.tools).filter((name) => !sight.shows(tools.toolNamed(name)));
    for (const name of hidden) delete request.tools[name];
  }

  const filter = catalogFilter(project, sight, tools);
  let hasFoundCatalog = false;
  /** @type {(part: Text) => Text} */
  const cut = (part) => {
    if (part.type !== "text") return part;
    hasFoundCatalog ||= namespacesIn(part.text).size > 0;
    for (const [name, instructions] of instructionsIn(part.text)) project.servers.noteInstructions(name, instructions);
    return { ...part, text: withoutSignatures(withoutInstructions(part.text, filter), filter) };
  };
  request.system = request.system.map(cut);
  request.messages = request.messages.flatMap((message) => {
    if (message.role !== "system") return withHint(message);
    const content = message.content.map(cut);
    return content.every((part) => part.type === "text" && hasNoNews(part.text)) ? [] : { ...message, content };
  });
  return hasFoundCatalog || !sight.hasProxy || !hiddenServers.length;
};
