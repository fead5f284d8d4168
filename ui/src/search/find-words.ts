// Finds a search's words in a text, by the rules of the server's search: whatever their case and accents, and only
// where a word begins.

export type Span = [from: number, to: number];

/** Words within so many characters are in one place. */
const NEAR = 200;

const PLAINER: Record<string, string> = {
  ß: "ss",
  æ: "ae",
  œ: "oe",
  ς: "σ",
  ø: "o",
  ł: "l",
  đ: "d",
  ı: "i",
  "’": "'",
  "\u05f3": "'",
  "\u05f4": '"',
};
const ACCENTS = /[\u0300-\u036f]|[\u0591-\u05bd]|[\u05c1\u05c2]|[\u064b-\u0655]/g;
const PUNCTUATION = /^["'“”‘,.;:!?()。、]+|["'“”‘,.;:!?()。、]+$/g;
/** A letter or a digit of a script that puts spaces between its words. */
const JOINS = /(?![\u0e00-\u0eff\u{1000}-\u{109f}\u1780-\u17ff\u2e80-\u9fff\u{20000}-\u{10ffff}])[\p{L}\p{N}]/u;

const foldLetter = (letter: string) =>
  letter
    .normalize("NFKD")
    .toLowerCase()
    .replace(ACCENTS, "")
    .replace(/[^ -~]/g, (part) => PLAINER[part] ?? part);

/** `origins` has, for each place in the folded text, the span of `text` that it comes from. */
function fold(text: string) {
  let folded = "";
  const origins: Span[] = [];
  for (const { 0: letter, index } of text.matchAll(/.\p{M}*/gsu)) {
    folded += foldLetter(letter);
    while (origins.length < folded.length) origins.push([index, index + letter.length]);
  }
  return { folded, origins };
}

interface Hit {
  word: string;
  at: number;
}

function hitsOf(folded: string, word: string): Hit[] {
  const hits: Hit[] = [];
  const [first = ""] = word;
  for (let at = -1; (at = folded.indexOf(word, at + 1)) >= 0;) {
    // A letter may take two code units.
    const before = [...folded.slice(Math.max(0, at - 2), at)].at(-1) ?? "";
    if (!JOINS.test(first) || !JOINS.test(before)) hits.push({ word, at });
  }
  return hits;
}

/** The start of the phrase, or else of the shortest stretch that has the most of its words. */
function bestOf(hits: Hit[], words: string[], folded: string): Hit | undefined {
  const follows = (hit: Hit, before?: Hit) =>
    !before || /^\S*\s*\p{P}*$/u.test(folded.slice(before.at + before.word.length, hit.at));
  const phrase = hits.find((_, start) =>
    words.every((word, step) => {
      const hit = hits[start + step];
      return hit?.word === word && follows(hit, step > 0 ? hits[start + step - 1] : undefined);
    }),
  );
  if (phrase) return phrase;

  let best = { first: hits[0], count: 1, length: 0 };
  hits.forEach((first, start) => {
    const seen = new Set<string>();
    for (const { word, at } of hits.slice(start, start + NEAR)) {
      const [count, length] = [seen.add(word).size, at - first.at];
      if (length > NEAR) break;
      if (count > best.count || (count === best.count && length < best.length)) best = { first, count, length };
    }
  });
  return best.first;
}

/** Where the words of `query` stand in `text`, in order, and the one of them to go to. */
export function findWords(text: string, query: string): { all: Span[]; best?: Span } {
  const typed = fold(query).folded.match(/\S+/g) ?? [];
  const words = typed.map((word) => word.replace(PUNCTUATION, "") || word);
  const { folded, origins } = fold(text);
  const hits = [...new Set(words)].flatMap((word) => hitsOf(folded, word)).sort((a, b) => a.at - b.at);
  const spanOf = ({ word, at }: Hit): Span => [origins[at]![0], origins[at + word.length - 1]![1]];
  const best = bestOf(hits, words, folded);
  return { all: hits.map(spanOf), best: best && spanOf(best) };
}
