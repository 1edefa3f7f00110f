// A stdio server with the tools, resources and prompts that the conformance suite calls by name.
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const waiting = [];
const ask = (method, params) => new Promise((answer) => send({ id: waiting.push(answer), method, params }));

const say = (words) => ({ type: "text", text: words });
const image = { type: "image", mimeType: "image/png", data: "iVBORw0KGgo=" };
const embedded = (uri) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "Embedded." } });
const thrice = async (method, params) => {
  for (const step of [0, 50, 100]) await pause(20, send({ method, params: params(step) }));
  return [say("Done.")];
};
const elicit = async (properties) => {
  const answer = await ask("elicitation/create", { message: "Fill in.", requestedSchema: { type: "object", properties } });
  return [say(JSON.stringify(answer))];
};
const titled = [{ const: "value1", title: "One" }, { const: "value2", title: "Two" }];
const options = { type: "string", enum: ["option1", "option2"] };

const tools = {
  test_simple_text: () => [say("Hello.")],
  test_image_content: () => [image],
  test_audio_content: () => [{ type: "audio", mimeType: "audio/wav", data: "UklGRg==" }],
  test_embedded_resource: () => [embedded("test://embedded")],
  test_multiple_content_types: () => [say("Several."), image, embedded("test://mixed")],
  test_error_handling: () => [say("It failed.")],
  test_tool_with_logging: () => thrice("notifications/message", (step) => ({ level: "info", data: `At ${step}.` })),
  test_tool_with_progress: ({ _meta }) => thrice("notifications/progress", (progress) => ({ ..._meta, progress, total: 100 })),
  test_sampling: async () => {
    const answer = await ask("sampling/createMessage", { messages: [{ role: "user", content: say("Hi.") }], maxTokens: 9 });
    return [say(JSON.stringify(answer))];
  },
  test_elicitation: () => elicit({ username: { type: "string" }, email: { type: "string" } }),
  test_elicitation_sep1034_defaults: () =>
    elicit({
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    }),
  test_elicitation_sep1330_enums: () =>
    elicit({
      untitledSingle: options,
      titledSingle: { type: "string", oneOf: titled },
      legacyEnum: { type: "string", enum: ["opt1", "opt2"], enumNames: ["One", "Two"] },
      untitledMulti: { type: "array", items: options },
      titledMulti: { type: "array", items: { anyOf: titled } },
    }),
};
const prompts = {
  test_simple_prompt: () => say("Hello."),
  test_prompt_with_arguments: (given) => say(JSON.stringify(given)),
  test_prompt_with_embedded_resource: ({ resourceUri }) => embedded(resourceUri),
  test_prompt_with_image: () => image,
};
const listed = (all, more) => Object.keys(all).map((name) => ({ name, description: name, ...more }));

const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {}, prompts: {}, resources: { subscribe: true }, logging: {}, completions: {} },
    serverInfo: { name: "reference", version: "1" },
  }),
  "tools/list": () => ({ tools: listed(tools, { inputSchema: { type: "object" } }) }),
  "tools/call": async (call) => ({ content: await tools[call.name](call), isError: call.name === "test_error_handling" }),
  "prompts/list": () => ({ prompts: listed(prompts) }),
  "prompts/get": (get) => ({ messages: [{ role: "user", content: prompts[get.name](get.arguments) }] }),
  "resources/list": () => ({ resources: [{ uri: "test://static-text", name: "text", description: "A text." }] }),
  "resources/templates/list": () => ({ resourceTemplates: [] }),
  "resources/read": ({ uri }) => ({
    contents: [uri.endsWith("binary") ? { uri, mimeType: "image/png", blob: image.data } : { uri, mimeType: "text/plain", text: uri }],
  }),
  "completion/complete": () => ({ completion: { values: [] } }),
};

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params, result } = JSON.parse(line);
  if (!method) waiting[id - 1](result);
  else if (id !== undefined) send({ id, result: (await methods[method]?.(params)) ?? {} });
});
