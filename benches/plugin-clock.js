// Stands in for the plugin, and writes down how long its loading and each of its hooks take.
import { appendFileSync } from "node:fs";

const timed = (label, work) => async (...args) => {
  const start = performance.now();
  try {
    return await work(...args);
  } finally {
    appendFileSync(new URL("../../clock", import.meta.url), `${label} ${performance.now() - start}\n`);
  }
};
const load = async () => (await import("../../ours.js")).default;
const withTimedHooks = (domain) => ({
  ...domain,
  hook: (name, work) => domain.hook(name, timed(name === "prompt" ? "message" : name, work)),
});

export default {
  id: "clock",
  server: timed("load", async (input) => {
    const hooks = await (await load()).server(input);
    return { ...hooks, "chat.message": timed("message", hooks["chat.message"]) };
  }),
  setup: (context) =>
    context.location &&
    timed("load", async () => (await load()).setup({ ...context, session: withTimedHooks(context.session) }))(),
};
