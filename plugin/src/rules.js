// Lists of permission rules, read as OpenCode reads them: the last match wins.
import { remember } from "./support.js";

/**
 * @typedef {"deny" | "ask" | "allow"} Action
 * @typedef {{ permission: string, pattern: string, action: Action }} Rule
 */

const STRICTEST_FIRST = ["deny", "ask", "allow"];
const IGNORES_CASE = process.platform === "win32";

/** @type {Map<string, RegExp>} */
const compiledGlobs = new Map();

/** @type {(permission: string, action: Action, pattern?: string) => Rule} */
export const rule = (permission, action, pattern = "*") => ({ permission, pattern, action });

/**
 * `*` is any run and `?` is one character. `git *` also matches a bare `git`.
 * @type {(glob: string, text: string) => boolean}
 */
export const matches = (glob, text) => {
  if (glob === "*") return true;
  let compiled = compiledGlobs.get(glob);
  if (!compiled) {
    const literal = glob.replace(/[.+^${}()|[\]\\]/g, "\\$&");
    const source = literal.replace(/\*+/g, ".*").replaceAll("?", ".").replace(/ \.\*$/, "( .*)?");
    compiled = new RegExp(`^${source}$`, IGNORES_CASE ? "si" : "s");
    remember(compiledGlobs, glob, compiled);
  }
  return compiled.test(text);
};

/**
 * Makes a test of whether a glob could match some name that starts with a prefix. It errs towards yes.
 * @type {(glob: string) => (prefix: string) => boolean}
 */
export const prefixTestOf = (glob) => {
  const [head, ...afterWildcards] = glob.toLowerCase().split(/[*?]/);
  return (prefix) => {
    const wanted = prefix.toLowerCase();
    return head.startsWith(wanted) || (afterWildcards.length > 0 && wanted.startsWith(head));
  };
};

/** @type {(glob: string, prefix: string) => boolean} */
export const mayMatchPrefix = (glob, prefix) => prefixTestOf(glob)(prefix);

/** @type {(rules: Rule[], permission: string, subject: string) => Action} */
export const actionOf = (rules, permission, subject) =>
  rules.findLast((each) => matches(each.permission, permission) && matches(each.pattern, subject))?.action ?? "ask";

/**
 * Whether OpenCode keeps a tool from the agent altogether.
 * @type {(rules: Rule[], permission: string) => boolean}
 */
export const isWithheld = (rules, permission) => {
  const last = rules.findLast((each) => matches(each.permission, permission));
  return last?.action === "deny" && last.pattern === "*";
};

/**
 * Whether a rule lets a server's tools run and spells out its name, as `gh_*: allow` does.
 * @type {(candidate: Rule, server: string) => boolean}
 */
export const opensServer = ({ permission, action }, server) =>
  action !== "deny" && (permission.startsWith(`${server}_`) || permission.startsWith(`${server}*`));

/**
 * The rules that decide one permission, under its exact name. The first covers every subject.
 * @type {(rules: Rule[], permission: string) => Rule[]}
 */
const decidingRules = (rules, permission) => {
  const relevant = [rule("*", "ask"), ...rules].filter((each) => matches(each.permission, permission));
  const start = relevant.findLastIndex((each) => each.pattern === "*");
  return relevant.slice(start).map((each) => rule(permission, each.action, each.pattern));
};

/** @type {(rules: Rule[], most: Action) => Rule[]} */
const cappedAt = (rules, most) =>
  rules.map((each) => {
    const isLooser = STRICTEST_FIRST.indexOf(each.action) > STRICTEST_FIRST.indexOf(most);
    return isLooser ? { ...each, action: most } : each;
  });

/**
 * Rules for one permission that allow no more than either list does. Joining the lists would not do:
 * `bash: ask` after `bash: {"rm *": deny}` turns that deny into an ask.
 * @type {(permission: string, first: Rule[], second: Rule[]) => Rule[]}
 */
export const stricterRules = (permission, first, second) => {
  const [general, ...exceptions] = decidingRules(first, permission);
  const others = decidingRules(second, permission);
  if (others.length === 1) return cappedAt([general, ...exceptions], others[0].action);
  // Both lists tell subjects apart. Where their patterns overlap is unknown, so the first's limits become denies.
  const limits = exceptions.filter((each) => each.action !== "allow");
  return [...cappedAt(others, general.action), ...cappedAt(limits, "deny")];
};
