import { common, createLowlight } from "lowlight";
import { useRef, type ReactNode } from "react";
import "./highlight.css";

const lowlight = createLowlight(common);

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

interface Props {
  code: string;
  language: string;
  /** Whether more code is on its way. */
  growing: boolean;
}

export function Highlighted({ code, language, growing }: Props) {
  if (!lowlight.registered(language)) return code;
  return growing ? <Growing key={language} code={code} language={language} /> : parse(code, language).map(draw);
}

const parse = (code: string, language: string) => lowlight.highlight(language, code).children;

const STRETCH = 600;

/**
 * Puts by a stretch of lines at a time, so that a token costs the same however long the code is. A stretch ends
 * outside any string or comment. What little else carries over from one is put right when the code is complete.
 */
function Growing({ code, language }: Omit<Props, "growing">) {
  const kept = useRef({ text: "", stretches: [] as ReactNode[] });
  if (!code.startsWith(kept.current.text)) kept.current = { text: "", stretches: [] };
  const { text, stretches } = kept.current;
  const rest = code.slice(text.length);
  const nodes = parse(rest, language);
  const [lines, open] = rest.length > STRETCH ? splitLines(nodes) : [[], nodes];
  if (lines.length > 0) {
    const stretch = (
      <span key={text.length} className="stretch">
        {lines.map(draw)}
      </span>
    );
    kept.current = { text: text + lines.map(textOf).join(""), stretches: [...stretches, stretch] };
  }
  return (
    <>
      {kept.current.stretches}
      {open.map(draw)}
    </>
  );
}

/** Splits after the last line break that is in no span. */
function splitLines(nodes: Node[]): [Node[], Node[]] {
  const at = nodes.findLastIndex((node) => node.type === "text" && node.value.includes("\n"));
  if (at < 0) return [[], nodes];
  const text = textOf(nodes[at]!);
  const end = text.lastIndexOf("\n") + 1;
  return [
    [...nodes.slice(0, at), { type: "text", value: text.slice(0, end) }],
    [{ type: "text", value: text.slice(end) }, ...nodes.slice(at + 1)],
  ];
}

const textOf = (node: Node): string =>
  node.type === "element" ? node.children.map(textOf).join("") : node.type === "text" ? node.value : "";

function draw(node: Node, key: number): ReactNode {
  if (node.type !== "element") return node.type === "text" ? node.value : null;
  return (
    <span key={key} className={(node.properties.className as string[]).join(" ")}>
      {node.children.map(draw)}
    </span>
  );
}
