// The proxy tool on OpenCode 1, where the binary makes the call.
import { actionOf } from "./rules.js";
/** @import { Helper } from "./helper.js" */
/** @import { Rule } from "./rules.js" */

/**
 * @typedef {{ permission: string, patterns: string[], always: string[], metadata: object }} Question
 * @typedef {{ sessionID: string, agent: string, abort: AbortSignal, ask: (question: Question) => Promise<void> }} CallContext
 * @typedef {{ type: string, text?: string, data?: string, mimeType?: string, resource?: { text?: string, blob?: string, mimeType?: string } }} Content
 * @typedef {{ content?: Content[], structuredContent?: unknown, isError?: boolean }} Result
 */

/** @type {(title: string, result: Result) => object} */
const asToolResult = (title, { content = [], structuredContent, isError }) => {
  const texts = content.flatMap((part) => part.text ?? part.resource?.text ?? []);
  const output = texts.length || structuredContent === undefined ? texts.join("\n\n") : JSON.stringify(structuredContent);
  if (isError) throw new Error(output);
  const attachments = content.flatMap((part) => {
    const [data, mime] = [part.data ?? part.resource?.blob, part.mimeType ?? part.resource?.mimeType ?? "application/octet-stream"];
    return data ? [{ type: "file", mime, url: `data:${mime};base64,${data}` }] : [];
  });
  return { title, output, attachments };
};

/**
 * `handBack` has OpenCode start the servers itself.
 * @type {(helper: Helper, rightsOf: (context: CallContext) => Promise<Rule[]>, handBack: () => Promise<unknown>) => object}
 */
export const proxyTool = (helper, rightsOf, handBack) => ({
  description: helper.offer.description,
  args: {},
  /** @param {unknown} input @param {CallContext} context */
  async execute(input, context) {
    const rules = await rightsOf(context);
    const step = await helper.step(rules, input);
    if (!step) {
      await handBack();
      return "mcp-triage does not answer, so nothing was run. The MCP tools are now in your own list; call them directly.";
    }
    const { call, text = "", isError } = step;
    if (!call) return asToolResult("", { content: [{ type: "text", text }], isError });

    const questions = [[call.name, "*"], ...(call.resource ? [["read", call.resource]] : [])];
    for (const [permission, subject] of questions) {
      // Left to `ask`, another agent's "always" would beat a deny.
      if (actionOf(rules, permission, subject) === "deny") throw new Error(`The user's rules deny ${call.name}.`);
      await context.ask({ permission, patterns: [subject], always: [subject], metadata: {} });
    }
    const result = await helper.binary.ask("call", { rules, call }, context.abort);
    if (!result.isError) helper.count(context.sessionID, call.name);
    return asToolResult(call.name, result);
  },
});
