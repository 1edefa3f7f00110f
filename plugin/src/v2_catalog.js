// Takes proxied servers out of the text by which OpenCode 2 describes its tools.
// If that text is ever worded otherwise, they stay in it, which costs tokens and nothing else.
import { prefixOf } from "./signs.js";

/** A heading such as `- gh (26 tools, 3 shown)`, and the signatures under it. */
const NAMESPACE = /^- (\S+) \(\d+ tools?[^)\n]*\).*(?:\n[ }].*)*\n?/gm;
const INSTRUCTIONS = /^ {2}<server name="(.*)">\n(?:(?: {4}.*)?\n)*? {2}<\/server>\n/gm;
const ON_SEARCHING = /^The catalog is partial\.[^]*?(?=^## )/m;

/** @type {(text: string, servers: string[]) => string} */
export const withoutServers = (text, servers) => {
  const prefixes = servers.map(prefixOf);
  const cut = (/** @type {string} */ block, /** @type {string} */ name) => (prefixes.includes(prefixOf(name)) ? "" : block);
  const rest = text.replace(NAMESPACE, cut).replace(INSTRUCTIONS, cut).replace(/<mcp_instructions>\n<\/mcp_instructions>\n*/, "");
  if (/^- \S+ \(\d+ tools?, \w+ shown\)/m.test(rest)) return rest;
  return rest.replace(ON_SEARCHING, "").replace(" below, and `search`, ", " below ");
};
