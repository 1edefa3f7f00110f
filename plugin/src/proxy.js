// The proxy tool: what the model is told of it, and what its arguments come to. OpenCode makes each call.
/** @import { Step } from "./helper.js" */
/** @import { ToolName } from "./names.js" */
/** @import { Project } from "./project.js" */
/** @import { Sight } from "./sight.js" */

const MOST_LISTED_NAMES = 100;

/** `args` is text, since the TUI shows only plain inputs, and Gemini sends `{}` for an object without keys. */
export const PROXY_SCHEMA = {
  type: "object",
  properties: {
    search: { type: "string" },
    tool: { type: "string" },
    args: { type: "string", description: "JSON object" },
    server: { type: "string" },
  },
};

const PROXY_USAGE = "Give search to find one, then tool and args to call it.";
const WHEN_TO_DELEGATE = "Use this for a call or two. Delegate a long job or a large result; a subagent cannot write files.";

/**
 * Every word is sent with every request, so a server that has a line among the subagents is not named again.
 * Code mode's catalog spells a pinned tool otherwise, or has no room for it, so there its name is given here.
 * @type {(sight: Sight, hiddenServers: string[], options: { isCodeMode: boolean }) => string}
 */
export const proxyDescription = (sight, hiddenServers, { isCodeMode }) => {
  const named = hiddenServers.filter((server) => !sight.delegated.has(server)).toSorted();
  const canDelegate = named.length < hiddenServers.length;
  if (canDelegate) named.unshift("the MCP subagents");
  const sentences = [`Tools of ${named.join(", ")}.`, PROXY_USAGE];
  if (canDelegate) sentences.push(WHEN_TO_DELEGATE);
  const pinned = isCodeMode ? sight.pinnedTools() : [];
  if (pinned.length) sentences.push(`Often needed: ${pinned.join(", ")}.`);
  return sentences.join(" ");
};

/** @type {(args: unknown) => object | undefined} */
const parsedArguments = (args) => {
  try {
    const value = typeof args === "string" ? JSON.parse(args.trim() || "{}") : (args ?? {});
    return value && typeof value === "object" && !Array.isArray(value) ? value : undefined;
  } catch {
    return undefined;
  }
};

/** @type {(tools: ToolName[], query: string) => string} */
const namesFor = (tools, query) => {
  const words = query.toLowerCase().match(/[a-z0-9]{3,}/g) ?? [];
  const ranked = tools.map(({ name }) => ({ name, hits: words.filter((word) => name.toLowerCase().includes(word)).length }));
  const found = ranked.filter(({ hits }) => hits > 0).toSorted((a, b) => b.hits - a.hits);
  const names = (found.length ? found : ranked).map(({ name }) => name);
  const more = names.length > MOST_LISTED_NAMES ? ", and more. Give server, or other words" : "";
  return `Tools: ${names.slice(0, MOST_LISTED_NAMES).join(", ")}${more}. Give describe with a name for its parameters.`;
};

/**
 * Without the binary, a call goes by exact name and a search lists names.
 * @type {(project: Project, tools: ToolName[], input: Record<string, unknown>) => Step}
 */
const stepWithoutBinary = ({ servers }, tools, input) => {
  const { tool, server, search, query, describe, args = input.arguments, arguments: _, ...others } = input;
  const inScope = tools.filter((each) => !server || each.server === server);
  const wanted = typeof describe === "string" && describe ? describe : tool;
  if (!wanted) return { text: namesFor(inScope, String(search || query || "")) };
  const found = inScope.find(({ name }) => name === wanted) ?? inScope.find(({ name }) => name === `${server}_${wanted}`);
  if (!found) return { refusal: `There is no tool named ${JSON.stringify(wanted)}. Use search to find one.` };
  const definition = JSON.stringify(servers.definitionOf(found.name) ?? { name: found.name });
  if (describe) return { text: definition };
  const parsed = parsedArguments(args);
  const hasStrays = [search, query, ...Object.values(others)].some(Boolean);
  if (!parsed || hasStrays) return { refusal: `Nothing was run. Give only tool, and args as a JSON object.\n${definition}` };
  return { call: { name: found.name, args: parsed, expected: definition } };
};

/**
 * `tools` are those that the agent may call.
 * @type {(project: Project, session: string, tools: ToolName[], given: unknown) => Promise<Step>}
 */
export const proxyStep = async (project, session, tools, given) => {
  const { helper, servers } = project;
  const input = /** @type {Record<string, unknown>} */ (parsedArguments(given) ?? {});
  const step = (await helper.step(session, tools, input)) ?? stepWithoutBinary(project, tools, input);
  if (step.text) project.record.noteAddition(session, step.text);
  if (step.refusal === undefined) return step;
  const meant = servers.ownerOf(input.server ? `${input.server}_` : String(input.tool));
  if (meant === undefined) return step;
  await project.refreshStatuses();
  return servers.isRunning(meant) ? step : { refusal: servers.whyNotRunning(meant) };
};

/**
 * The script for `execute` that makes one call. Each part is JSON, so no name or argument can become code.
 * @type {(server: string, tool: string, args: object) => string}
 */
export const scriptFor = (server, tool, args) => {
  const [namespace, name, input] = [server, tool.slice(server.length + 1), args].map((part) => JSON.stringify(part));
  return `return await tools[${namespace}][${name}](${input})`;
};
