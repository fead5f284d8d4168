import { renderToStaticMarkup } from "react-dom/server";
import { expect, test } from "vitest";
import { BlockReader, readBlocks, type Blocks } from "./blocks";
import { drawBlocks } from "./markdown";
import { closeMarks } from "./unfinished";

const html = (blocks?: Blocks) => renderToStaticMarkup(drawBlocks(blocks!));
const times = (length: number, make: (at: number) => string) => Array.from({ length }, (_, at) => make(at)).join("");

const TABLE = `| a | b |\n|---|--:|\n${times(4, (at) => `| **${at}** | \`x\` |\n`)}`;
const LIST = times(4, (at) => `- item **${at}**\n`);

const PIECES = [
  TABLE,
  LIST,
  times(4, (at) => `${at + 8}. step\n\n`),
  "- [x] a\n  - b\n\n    c\n- [ ] d\nlazy\n- e\n- f\n* g\n",
  "# Title\n",
  "Title\n===\n",
  "Some **text**\nover lines, #5 and\n-1\n",
  "```js\nlet a;\n\n- b\n```\n",
  "    indented\n\n    code\n",
  "> quoted\n> - a\nlazy\n",
  "<div>\nhtml\n</div>\n",
  "* * *\n",
  "See [a].\r\n\r\nAnd\r\n",
  "[a]: https://example.com\n",
];

function check(text: string, from = 0) {
  const reader = new BlockReader();
  for (let length = from; length <= text.length; length++) {
    const part = text.slice(0, length);
    expect(html(reader.read(part)), JSON.stringify(part)).toBe(html(readBlocks(closeMarks(part))));
  }
}

test.each(PIECES)(
  "read a character at a time, %j and whatever follows it are drawn as if read whole",
  (first) => {
    check(`Go\n\n${first}\nEnd`);
    for (const second of PIECES) for (const gap of ["", "\n"]) check(first + gap + second, first.length);
  },
  60_000,
);

test.each([
  ["block", "One\n\nTwo\n\nThree\n", (token: object) => token],
  ["item", LIST, (token: object) => "items" in token && (token.items as object[])[0]],
  ["row", TABLE, (token: object) => "rows" in token && (token.rows as object[])[0]],
])("a settled %s is not read again", (_, text, pick) => {
  const reader = new BlockReader();
  const before = pick(reader.read(text)!.tokens[0]!);
  expect(before).toBeTruthy();
  expect(pick(reader.read(`${text}more`)!.tokens[0]!)).toBe(before);
});

test("a text that is replaced is read afresh", () => {
  const reader = new BlockReader();
  reader.read(`One\n\n${LIST}`);
  expect(html(reader.read("Two"))).toBe(html(readBlocks("Two")));
});
