// OpenCode cuts a large result at whole lines, so one line over its limit would leave the model a blank preview.

export const DEFAULT_OUTPUT_BYTES = 50 * 1024;
/** OpenCode's `read` and `grep` show no more of a line than 2,000 characters. */
const PIECE_LENGTH = 1500;

/**
 * Breaks after a comma outside strings, so JSON stays JSON: between records, or wherever a piece has grown long.
 * @type {(line: string, length: number) => string[]}
 */
const betweenRecords = (line, length) => {
  const pieces = [];
  let start = 0;
  let isInString = false;
  for (let at = 0; at < line.length; at++) {
    const character = line[at];
    if (isInString && character === "\\") at++;
    else if (character === '"') isInString = !isInString;
    else if (character === "," && !isInString) {
      const endsRecord = /^[}\]], ?[{[]/.test(line.slice(at - 1, at + 3));
      if (!endsRecord && at - start < length) continue;
      pieces.push(line.slice(start, at + 1));
      start = at + 1;
    }
  }
  return [...pieces, line.slice(start)];
};

/**
 * For text that has no records: after a space where there is one, and never inside a surrogate pair.
 * @type {(text: string, length: number) => string[]}
 */
const betweenWords = (text, length) => {
  const pieces = [];
  let start = 0;
  while (text.length - start > length) {
    const piece = text.slice(start, start + length).replace(/[\ud800-\udbff]$/, "");
    const end = piece.lastIndexOf(" ") + 1 || piece.length;
    pieces.push(piece.slice(0, end));
    start += end;
  }
  return [...pieces, text.slice(start)];
};

/** @type {(text: string, limit: number) => string} */
export const breakLongLines = (text, limit) => {
  const isTooLong = (/** @type {string} */ line) => Buffer.byteLength(line) > limit;
  if (!isTooLong(text)) return text;
  // A character takes up to three bytes for each unit of its length.
  const length = Math.max(2, Math.min(PIECE_LENGTH, Math.floor(limit / 3)));
  const broken = (/** @type {string} */ line) =>
    betweenRecords(line, length).flatMap((piece) => (isTooLong(piece) ? betweenWords(piece, length) : piece));
  return text.split("\n").flatMap((line) => (isTooLong(line) ? broken(line) : line)).join("\n");
};

/** @typedef {{ type: string, text?: string, resource?: { text?: string } }} Content */

/** @type {(content: Content[], limit: number) => Content[]} */
export const withShortLines = (content, limit) =>
  content.map((part) => {
    if (typeof part.text === "string") return { ...part, text: breakLongLines(part.text, limit) };
    if (typeof part.resource?.text !== "string") return part;
    return { ...part, resource: { ...part.resource, text: breakLongLines(part.resource.text, limit) } };
  });
