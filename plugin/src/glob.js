// OpenCode's wildcards: `*` is any run, `?` is one character, and all else is literal.

/** Two globs with many stars have very many ways to overlap. */
const MOST_OVERLAP_STEPS = 20_000;

/** @type {(glob: string, text: string) => boolean} */
const covers = (glob, text) => {
  let [inGlob, inText, afterStar, skipped] = [0, 0, -1, 0];
  while (inText < text.length) {
    if (glob[inGlob] === "*") [afterStar, skipped] = [++inGlob, inText];
    else if (glob[inGlob] === "?" || glob[inGlob] === text[inText]) [inGlob, inText] = [inGlob + 1, inText + 1];
    else if (afterStar >= 0) [inGlob, inText] = [afterStar, ++skipped];
    else return false;
  }
  return /^\**$/.test(glob.slice(inGlob));
};

/** @type {(glob: string, text: string) => boolean} `git *` also matches a bare `git`. */
export const matches = (glob, text) => covers(glob, text) || (glob.endsWith(" *") && covers(glob.slice(0, -2), text));

/**
 * Globs that together match the names that both match: `gh_*` and `*purge*` give `gh_*purge*`.
 * @type {(left: string, right: string) => string[]}
 */
export const overlap = (left, right) => {
  const [a, b] = [left, right].map((glob) => glob.replace(/\*+/g, "*"));
  if (a === b || b === "*") return [a];
  if (a === "*") return [b];
  /** @type {Set<string>} */
  const found = new Set();
  let steps = 0;
  /** @type {(i: number, j: number, spelled: string) => void} */
  const walk = (i, j, spelled) => {
    if (++steps > MOST_OVERLAP_STEPS) throw new Error(`the rules ${left} and ${right} are too tangled`);
    const [x, y] = [a[i], b[j]];
    if (x === undefined && y === undefined) found.add(spelled.replace(/\*+/g, "*"));
    else if (x === "*" || y === "*") {
      const shared = x === y ? "*" : "";
      if (x === "*") walk(i + 1, j, spelled + shared);
      if (y === "*") walk(i, j + 1, spelled + shared);
      if (x !== "*" && x !== undefined) walk(i + 1, j, spelled + x);
      if (y !== "*" && y !== undefined) walk(i, j + 1, spelled + y);
    } else if (x !== undefined && y !== undefined && (x === y || x === "?" || y === "?")) {
      walk(i + 1, j + 1, spelled + (x === "?" ? y : x));
    }
  };
  walk(0, 0, "");
  return [...found];
};
