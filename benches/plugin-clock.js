// Stands in for the plugin, and writes down how long its loading and each of its hooks take.
import { appendFileSync } from "node:fs";

/** A function that is not `async` stays so, since OpenCode does not wait for every hook. */
const timed = (label, work) =>
  function (...args) {
    const start = performance.now();
    const stop = () =>
      appendFileSync(new URL("../../clock", import.meta.url), `${label} ${performance.now() - start}\n`);
    const result = work.apply(this, args);
    if (result instanceof Promise) return result.finally(stop);
    stop();
    return result;
  };

function timeMethods(hooks) {
  for (const [name, hook] of Object.entries(hooks)) {
    if (typeof hook === "function") hooks[name] = timed(name, hook);
  }
  return hooks;
}

/** One of version 2's domains, such as `session`, whose hooks and transforms are timed. */
const timedDomain = (name, domain) => ({
  ...domain,
  hook: (event, work) => domain.hook(event, timed(`${name}.${event}`, work)),
  transform: (work) => domain.transform(timed(`${name}.transform`, work)),
});

const load = async () => (await import("../../ours.js")).default;

export default {
  id: "clock",
  server: timed("load", async (input) => {
    const hooks = await (await load()).server(input);
    // The plugin registers with the AI SDK only in its `config` hook.
    const config = async (loaded) => {
      await hooks.config(loaded);
      globalThis.AI_SDK_TELEMETRY_INTEGRATIONS.forEach(timeMethods);
    };
    // OpenCode does not wait for `event`, so its time delays no request.
    return { ...timeMethods({ ...hooks, config }), event: hooks.event };
  }),
  setup(context) {
    if (!context.location) return undefined;
    const domains = ["session", "tool", "agent", "mcp"].map((name) => [name, timedDomain(name, context[name])]);
    return timed("load", async () => (await load()).setup({ ...context, ...Object.fromEntries(domains) }))();
  },
};
