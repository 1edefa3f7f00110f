// Takes hidden servers out of the texts by which OpenCode describes them: code mode's catalog, and their instructions.
// If those are ever worded otherwise, the servers stay in them, which costs tokens and nothing else.
import { stemOf } from "./names.js";
/** @import { ToolName } from "./names.js" */

/** @typedef {{ shows: (tool: Required<ToolName>) => boolean, showsServer: (server: string) => boolean }} Filter */

/** A heading such as `- gh (26 tools, 3 shown)`, and the signatures under it. */
const NAMESPACE = /^- (\S+) \((\d+) tools?[^)\n]*\).*(?:\n[ }].*)*\n?/gm;
/** `  - tools.gh.get_issue({`, or `  - tools["my-db"].query(`, up to the next signature. */
const SIGNATURE = /^ {2}- tools[.["]+([\w-]+)[\]."[]+([\w-]+).*(?:\n(?! {2}- tools)[ }].*)*\n?/gm;
const PATH = /^tools[.["]+([\w-]+)[\]."[]+([\w-]+)/;
const INSTRUCTIONS = /^ {2}<server name="(.*)">\n((?:(?: {4}.*)?\n)*?) {2}<\/server>\n?/gm;
/** Version 2 puts this before a server's own words. */
const POINTER_TO_EXECUTE = /^ *Use tools from this server through `execute`.*/;

/** The parts of version 2's update to a running session. */
const REMOVED_TOOLS = /^(The following tools are no longer available[^:\n]*: )(.*)\.$/gm;
const EMPTY_LIST = /^(?:New tools are available|Changed tool listings|New MCP server instructions)[^:\n]*:(?:\n(?! {2})|$(?!\n))/gm;

const PARTIAL_NAMESPACE = /^- \S+ \(\d+ tools?, \w+ shown\)/m;
const ON_SEARCHING = /^The catalog is partial\.[^]*?(?=^## )/m;

/**
 * How many tools a catalog says that each namespace has.
 * @type {(text: string) => Map<string, number>}
 */
export const namespacesIn = (text) => new Map([...text.matchAll(NAMESPACE)].map(([, name, count]) => [name, Number(count)]));

/**
 * Each server's instructions, by its name.
 * @type {(text: string) => [string, string][]}
 */
export const instructionsIn = (text) =>
  [...text.matchAll(INSTRUCTIONS)].map(([, name, lines]) => [name, lines.replace(POINTER_TO_EXECUTE, "").trim()]);

/** @type {(update: string) => boolean} */
export const hasNoNews = (update) => ["", "The Code Mode tool catalog has changed."].includes(update.trim());

/** @type {(text: string, filter: Filter) => string} */
export const withoutInstructions = (text, filter) => {
  if (!text.includes("<server name=")) return text;
  const rest = text.replace(INSTRUCTIONS, (block, name) => (filter.showsServer(stemOf(name)) ? block : ""));
  return rest.replace(/<mcp_instructions>\n<\/mcp_instructions>\n*/, "").replace(EMPTY_LIST, "");
};

/** @type {(text: string, filter: Filter) => string} */
export const withoutSignatures = (text, filter) => {
  const shows = (/** @type {string} */ server, /** @type {string} */ tool) => filter.shows({ name: `${server}_${tool}`, server });
  /** @type {(block: string, server: string) => string} What is left under a hidden server is pinned. */
  const cutNamespace = (block, server) => {
    if (filter.showsServer(server)) return block;
    const pinned = block.match(SIGNATURE) ?? [];
    return pinned.length ? `- ${server} (${pinned.length} ${pinned.length === 1 ? "tool" : "tools"})\n${pinned.join("")}` : "";
  };
  /** @type {(sentence: string, start: string, paths: string) => string} */
  const cutRemoved = (_, start, paths) => {
    const shown = paths.split(", ").filter((path) => {
      const [, server, tool] = PATH.exec(path) ?? [];
      return !server || shows(server, tool);
    });
    return shown.length ? `${start}${shown.join(", ")}.` : "";
  };
  const rest = text
    .replace(SIGNATURE, (block, server, tool) => (shows(server, tool) ? block : ""))
    .replace(NAMESPACE, cutNamespace)
    .replace(REMOVED_TOOLS, cutRemoved);
  if (rest === text || PARTIAL_NAMESPACE.test(rest)) return rest;
  return rest.replace(EMPTY_LIST, "").replace(ON_SEARCHING, "").replace(" below, and `search`, ", " below ");
};

/**
 * A catalog as it would be without triage, which puts `routers` into it, and `moved` on version 2.
 * In a catalog that is full they only take the place of others.
 * @type {(text: string, added: { routers: Set<string>, moved: Set<string> }) => string}
 */
export const withoutOurAdditions = (text, { routers, moved }) => {
  const isFull = !moved.size && PARTIAL_NAMESPACE.test(text);
  const showsServer = (/** @type {string} */ server) => !moved.has(server) && !routers.has(server);
  return isFull ? text : withoutSignatures(text, { showsServer, shows: (tool) => showsServer(tool.server) });
};
