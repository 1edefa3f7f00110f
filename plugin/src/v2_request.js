// Hides tools from a request of OpenCode 2, and puts each saved hint beside its message.
import { hasNoNews, instructionsIn, namespacesIn, withoutInstructions, withoutOurAdditions, withoutSignatures } from "./catalog.js";
import { PROXY_TOOL } from "./names.js";
import { PROXY_SCHEMA, proxyDescription } from "./proxy.js";
import { sizeOfTool, sizeOnTheWire } from "./support.js";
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
 * @property {Record<string, { description?: string, input?: object }>} tools
 */

/** A hint is saved in its message's metadata, so it outlasts a restart and a fork. */
export const HINT_KEY = "mcp-triage/hint";

/** How a skill that the user attached begins, and an `AGENTS.md` that OpenCode found deeper in the project. */
const INSTRUCTIONS_START = /^(?:<skill_content |Instructions from:)/;

/** @type {(parts: Text[], text: string | undefined) => Text[]} */
const withTextAtTheEnd = (parts, text) => {
  const last = parts.findLastIndex((part) => part.type === "text");
  return text && last >= 0 ? parts.with(last, { ...parts[last], text: `${parts[last].text}\n\n${text}` }) : parts;
};

/** @type {(message: NativeMessage) => NativeMessage} */
const withHint = (message) => {
  const hint = message.metadata?.[HINT_KEY];
  return typeof hint === "string" ? { ...message, content: withTextAtTheEnd(message.content, hint) } : message;
};

/** @type {(message: NativeMessage) => boolean} */
const bringsInstructions = ({ role, content }) =>
  role === "user" && content.some((part) => part.type === "text" && INSTRUCTIONS_START.test(part.text));

/**
 * A catalog also has namespaces that are no server's, such as `opencode`.
 * @type {(project: Project, sight: Sight, tools: ToolsV2) => Filter}
 */
const catalogFilter = ({ servers }, sight, tools) => ({
  shows: (tool) => sight.shows(servers.has(tool.server) && !tools.isOpenCodes(tool.name) ? tool : { name: tool.name }),
  showsServer: (server) => (servers.has(server) ? sight.showsServer(server) : !sight.agent.subagent),
});

/**
 * Returns how many characters that saves, which is below zero where it only adds the proxy tool.
 * @type {(request: NativeRequest, sight: Sight, tools: ToolsV2, hiddenServers: string[]) => number}
 */
const editToolList = (request, sight, tools, hiddenServers) => {
  let charsSaved = 0;
  const proxy = request.tools[PROXY_TOOL];
  if (proxy && sight.hasProxy && hiddenServers.length) {
    const description = proxyDescription(sight, hiddenServers, { isCodeMode: true });
    request.tools[PROXY_TOOL] = { ...proxy, description };
    charsSaved -= sizeOfTool(PROXY_TOOL, description, PROXY_SCHEMA);
  } else {
    delete request.tools[PROXY_TOOL];
  }
  // An agent without `execute` has every tool here. The proxy could not call one that is deleted, so with it they stay.
  if (sight.hasProxy) return charsSaved;
  for (const [name, { description, input }] of Object.entries(request.tools)) {
    const tool = tools.toolNamed(name);
    if (sight.shows(tool)) continue;
    delete request.tools[name];
    if (tool.server !== undefined) charsSaved += sizeOfTool(name, description, input);
  }
  return charsSaved;
};

/**
 * `hasHidden` is false if the request keeps tools that should have left it.
 * @type {(request: NativeRequest, project: Project, sight: Sight, tools: ToolsV2) => Promise<{ hasHidden: boolean, charsSaved: number }>}
 */
export const editRequest = async (request, project, sight, tools) => {
  const { hints, servers } = project;
  const hiddenServers = [...new Set(sight.hiddenTools().map((tool) => tool.server))];
  let charsSaved = editToolList(request, sight, tools, hiddenServers);

  const filter = catalogFilter(project, sight, tools);
  const additions = { routers: servers.routers, moved: new Set(tools.moved.keys()) };
  let hasFoundCatalog = false;
  /** @type {(part: Text) => Text} */
  const cut = (part) => {
    if (part.type !== "text") return part;
    hasFoundCatalog ||= namespacesIn(part.text).size > 0;
    for (const [name, instructions] of instructionsIn(part.text)) servers.noteInstructions(name, instructions);
    const text = withoutSignatures(withoutInstructions(part.text, filter), filter);
    charsSaved += sizeOnTheWire(withoutOurAdditions(part.text, additions)) - sizeOnTheWire(text);
    return { ...part, text };
  };
  /** @type {(parts: Text[]) => Promise<Text[]>} */
  const withSignatures = async (parts) => {
    const signatures = await hints.forSystemPrompt(request.sessionID, parts.map((part) => part.text ?? "").join("\n"));
    if (signatures) charsSaved -= sizeOnTheWire(signatures);
    return withTextAtTheEnd(parts, signatures);
  };

  request.system = await withSignatures(request.system.map(cut));
  const messages = [];
  for (const message of request.messages) {
    if (message.role !== "system") {
      messages.push(withHint(bringsInstructions(message) ? { ...message, content: await withSignatures(message.content) } : message));
      continue;
    }
    const content = message.content.map(cut);
    const isEmptyNow = content.every((part) => part.type === "text" && hasNoNews(part.text));
    if (!isEmptyNow) messages.push({ ...message, content: await withSignatures(content) });
  }
  request.messages = messages;

  if (hasFoundCatalog) hiddenServers.forEach((server) => (charsSaved += tools.moved.get(server) ?? 0));
  return { hasHidden: hasFoundCatalog || !sight.hasProxy || !hiddenServers.length, charsSaved };
};
