// Lists of permission rules, in which the last match wins.
import { matches, overlap } from "./glob.js";

/**
 * @typedef {"deny" | "ask" | "allow"} Action
 * @typedef {{ permission: string, pattern: string, action: Action }} Rule
 * @typedef {{ name: string, mode: string, rules: Rule[] }} Agent
 * @typedef {[glob: string, action: Action][]} Verdicts Rules in one dimension. The first covers all.
 */

const STRICTEST_FIRST = ["deny", "ask", "allow"];
const MOST_VERDICTS = 5000;

/** @type {(permission: string, action: Action, pattern?: string) => Rule} */
export const rule = (permission, action, pattern = "*") => ({ permission, pattern, action });

/** @type {(a: unknown, b: unknown) => boolean} */
export const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** @type {(rules: Rule[], permission: string, subject?: string) => Action} */
export const actionOf = (rules, permission, subject = "*") =>
  rules.findLast((own) => matches(own.permission, permission) && matches(own.pattern, subject))?.action ?? "ask";

/** @type {(rules: Rule[], glob: string) => Rule[]} */
export const narrowed = (rules, glob) =>
  rules.flatMap((own) => overlap(glob, own.permission).map((permission) => ({ ...own, permission })));

/** @type {(verdicts: Verdicts, all: string) => Verdicts} */
const fromLastCatchAll = (verdicts, all) => {
  const start = verdicts.findLastIndex(([glob]) => glob === all);
  return start < 0 ? [[all, "ask"], ...verdicts] : verdicts.slice(start);
};

/**
 * What happens when a tool with this prefix is called.
 * @type {(rules: Rule[], prefix: string) => Verdicts}
 */
export const onTools = (rules, prefix) => {
  const calls = narrowed(rules.filter((own) => matches(own.pattern, "*")), `${prefix}*`);
  return fromLastCatchAll(calls.map((own) => [own.permission, own.action]), `${prefix}*`);
};

/**
 * What one permission, such as `read`, allows on each subject.
 * @type {(rules: Rule[], permission: string) => Verdicts}
 */
export const onSubjects = (rules, permission) => {
  const relevant = rules.filter((own) => matches(own.permission, permission));
  return fromLastCatchAll(relevant.map((own) => [own.pattern, own.action]), "*");
};

/**
 * For every name, the stricter of two verdicts. Joining the lists would not do:
 *
 *     [gh_*: allow, *delete*: deny]  then  [gh_*: ask]   would turn that deny into an ask.
 *
 * @type {(first: Verdicts, second: Verdicts) => Verdicts}
 */
export const stricter = (first, second) => {
  let shared = 0;
  while (shared < first.length && isSame(first[shared], second[shared])) shared++;
  const common = first.slice(0, shared);
  /** @type {(later: Verdicts, others: Verdicts) => Verdicts} */
  const capped = (later, others) =>
    later.flatMap(([glob, action]) => {
      if (action === "deny") return [[glob, action]];
      if (later.length * others.length > MOST_VERDICTS) throw new Error("the two agents have too many rules that differ");
      return others.flatMap(([other, most]) => {
        const least = STRICTEST_FIRST.indexOf(most) < STRICTEST_FIRST.indexOf(action) ? most : action;
        return /** @type {Verdicts} */ (overlap(glob, other).map((both) => [both, least]));
      });
    });
  const verdicts = [...common, ...capped(first.slice(shared), common), ...capped(second.slice(shared), first)];
  return fromLastCatchAll(verdicts, first[0][0]);
};
