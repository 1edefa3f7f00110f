// Calls on OpenCode 2. A proxied call becomes a script for `execute`, so OpenCode's connection, rules and hooks apply.
import { DEFAULT_OUTPUT_BYTES, withShortLines } from "./long_lines.js";
import { PROXY_TOOL } from "./names.js";
import { PROXY_SCHEMA, proxyStep, scriptFor } from "./proxy.js";
import { quietly, remember } from "./support.js";
/** @import { Call, Step } from "./helper.js" */
/** @import { Content } from "./long_lines.js" */
/** @import { Project } from "./project.js" */
/** @import { ToolsV2 } from "./v2_tools.js" */

/**
 * @typedef {object} NativeCall The calls inside a script have the ID of the script's own.
 * @property {string} id
 * @property {string} tool
 * @property {string} sessionID
 * @property {string} agent
 * @property {any} input
 * @property {"completed" | "error"} [status]
 * @property {{ content?: Content[] | string, metadata?: { error?: boolean } }} [result]
 * @property {{ message: string, error?: unknown }} [error] Its own `error` is set for a refusal.
 */
/** @typedef {{ proxied?: Call, inner?: NativeCall }} Script `inner` is its last call of an MCP tool. */

/** @type {(call: NativeCall) => string} */
const keyOfCall = ({ sessionID, id }) => `${sessionID} ${id}`;

/** @type {(call: NativeCall | undefined) => Content[]} */
const contentOf = (call) => {
  const content = call?.result?.content ?? [];
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
};

export class CallsV2 {
  #project;
  #tools;
  /** @type {Map<string, Script>} */
  #scripts = new Map();
  /** @type {Map<string, Step>} Worked out before the call, for the proxy tool to give. */
  #answers = new Map();

  /** @param {Project} project @param {ToolsV2} tools */
  constructor(project, tools) {
    this.#project = project;
    this.#tools = tools;
  }

  /** Each request gets a description of its own. */
  proxyTool() {
    // It can do just what `execute` can, so an agent has it under that permission.
    const options = { codemode: false, permission: "execute" };
    const execute = (/** @type {unknown} */ input, /** @type {NativeCall} */ call) => this.#answer({ ...call, input });
    return { name: PROXY_TOOL, description: "Finds and calls MCP tools.", input: PROXY_SCHEMA, options, execute };
  }

  /**
   * @param {NativeCall} call
   * @returns {Promise<Step>}
   */
  async #step({ sessionID, input }) {
    const sight = this.#project.sights.get(sessionID);
    if (!sight?.hasProxy) return { refusal: `${PROXY_TOOL} is not available to this agent.` };
    await this.#tools.refresh();
    const callable = sight.callableTools().filter(({ name }) => this.#tools.toolNamed(name).server !== undefined);
    return proxyStep(this.#project, sessionID, callable, input);
  }

  /** @param {Call} call */
  #scriptOf({ name, args }) {
    return scriptFor(this.#tools.toolNamed(name).server ?? "", name, args);
  }

  /** @param {NativeCall} native */
  async #answer(native) {
    const { text, refusal, call } = this.#answers.get(keyOfCall(native)) ?? (await this.#step(native));
    this.#answers.delete(keyOfCall(native));
    // Only if OpenCode did not let us turn the call into a script.
    if (call) throw new Error(`Nothing was run. Call execute with: ${this.#scriptOf(call)}`);
    if (refusal !== undefined) throw new Error(refusal);
    return { content: text };
  }

  /** @param {NativeCall} native */
  async #redirect(native) {
    const step = await this.#step(native);
    if (step.call && this.#tools.isScripted(step.call.name)) {
      remember(this.#scripts, keyOfCall(native), { proxied: step.call });
      Object.assign(native, { tool: "execute", input: { code: this.#scriptOf(step.call) } });
    } else if (step.call) {
      Object.assign(native, { tool: step.call.name, input: step.call.args });
    } else {
      remember(this.#answers, keyOfCall(native), step);
      // The answer is ready, and a field of the wrong type would now only fail OpenCode's check of the input.
      native.input = {};
    }
  }

  /** @param {NativeCall} native */
  async before(native) {
    await quietly(() => this.#tools.refresh());
    this.#project.checkCall(native.sessionID, this.#tools.toolNamed(native.tool));
    if (native.tool === "execute") remember(this.#scripts, keyOfCall(native), {});
    if (native.tool === PROXY_TOOL) await quietly(() => this.#redirect(native));
  }

  /**
   * Returns the error, if a proxied call is to show as failed.
   * @param {NativeCall} native
   */
  async after(native) {
    const script = this.#scripts.get(keyOfCall(native));
    if (native.tool === "execute") {
      this.#scripts.delete(keyOfCall(native));
      return script && this.#afterScript(native, script);
    }
    const tool = this.#tools.toolNamed(native.tool);
    if (tool.server === undefined) {
      await this.#addSignatures(native);
      return undefined;
    }
    const result = { content: contentOf(native), limit: DEFAULT_OUTPUT_BYTES };
    if (native.status === "completed") this.#project.record.countCall(native.sessionID, tool, result);
    // The event is kept, not its result, since another plugin's hook may still change that.
    if (script) script.inner = native;
    else this.#giveContent(native, contentOf(native));
    return undefined;
  }

  /** @param {NativeCall} native */
  async #addSignatures(native) {
    const content = contentOf(native);
    const text = content.map((part) => part.text ?? "").join("\n");
    const signatures = await this.#project.hints.forResult(native.sessionID, native.tool, text);
    if (signatures) native.result = { ...native.result, content: [...content, { type: "text", text: signatures }] };
  }

  /** @param {NativeCall} native @param {Script} script */
  #afterScript(native, { proxied, inner }) {
    if (proxied && native.result?.metadata?.error) {
      const texts = contentOf(native).map((part) => part.text);
      // After a refusal by the user or a rule, the parameters would only invite another try.
      const isFromServer = inner?.error !== undefined && inner.error.error === undefined;
      if (isFromServer && proxied.expected) texts.push(proxied.expected);
      return new Error(texts.join("\n"));
    }
    // A script parses the result and prints it anew, which rounds long numbers.
    if (proxied && contentOf(inner).length) this.#giveContent(native, contentOf(inner));
    else if (inner) this.#giveContent(native, contentOf(native));
    return undefined;
  }

  /** @param {NativeCall} native @param {Content[]} content */
  #giveContent(native, content) {
    if (!native.result || !content.length) return;
    native.result = { ...native.result, content: withShortLines(content, DEFAULT_OUTPUT_BYTES) };
  }
}
