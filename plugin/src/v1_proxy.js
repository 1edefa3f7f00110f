// The proxy tool on OpenCode 1. It runs the tool object that OpenCode made for this request, so every hook and prompt applies.
import { serverByPrefix } from "./names.js";
import { PROXY_SCHEMA, proxyStep, scriptFor } from "./proxy.js";
import { learnFromCodeMode } from "./v1_code_mode.js";
/** @import { Call } from "./helper.js" */
/** @import { Project } from "./project.js" */
/** @import { Sight } from "./sight.js" */

/**
 * @typedef {{ toolCallId: string }} CallOptions
 * @typedef {{ title: string, output: string, metadata: { error?: boolean } }} ToolResult
 */
/**
 * @typedef {object} SdkTool A tool as the AI SDK inside OpenCode has it.
 * @property {string} [type] `dynamic` for an MCP tool.
 * @property {string} [description]
 * @property {{ jsonSchema: object, validate?: unknown }} inputSchema
 * @property {boolean} [strict]
 * @property {(input: any, options: CallOptions) => Promise<ToolResult>} execute
 */
/**
 * @typedef {object} Offer What one request's proxy tool works on.
 * @property {Project} project
 * @property {string} session
 * @property {Sight} sight
 * @property {Record<string, SdkTool>} tools Each tool that the agent may call.
 * @property {Map<string, number>} scripted In code mode, how many tools each server has inside `execute`.
 * @property {Set<string>} scriptCalls The IDs of the proxied calls that are running as a script.
 */

/** @type {(offer: Offer, call: Call, options: CallOptions) => Promise<ToolResult>} */
const runCall = async ({ tools, scripted, scriptCalls }, { name, args }, options) => {
  if (tools[name]) return tools[name].execute(args, options);
  scriptCalls.add(options.toolCallId);
  try {
    const code = scriptFor(serverByPrefix(name, scripted) ?? "", name, args);
    const result = await tools.execute.execute({ code }, options);
    if (result.metadata.error) throw new Error(result.output);
    return result;
  } finally {
    scriptCalls.delete(options.toolCallId);
  }
};

/** @type {(offer: Offer, input: unknown, options: CallOptions) => Promise<ToolResult>} */
const answerProxyCall = async (offer, input, options) => {
  const { project, session, sight, tools, scripted } = offer;
  if (scripted.size) await learnFromCodeMode(offer, options);
  const callable = sight.callableTools().filter(({ name }) => name in tools || serverByPrefix(name, scripted));
  const { call, text = "", refusal } = await proxyStep(project, session, callable, input);
  if (refusal !== undefined) throw new Error(refusal);
  if (!call) return { title: "", output: text, metadata: {} };
  try {
    return { ...(await runCall(offer, call, options)), title: call.name };
  } catch (cause) {
    // OpenCode tells a rejected prompt by the error's class, so only a plain error is replaced.
    if (!(cause instanceof Error) || cause.name !== "Error" || !call.expected) throw cause;
    throw new Error(`${cause.message}\n${call.expected}`, { cause });
  }
};

/** @type {(offer: Offer, description: string) => SdkTool} */
export const proxyToolOfV1 = (offer, description) => ({
  description,
  inputSchema: { [Symbol.for("vercel.ai.schema")]: true, jsonSchema: PROXY_SCHEMA, validate: undefined },
  // Or OpenAI would make the model fill in every field.
  strict: false,
  execute: (input, options) => answerProxyCall(offer, input, options),
});
