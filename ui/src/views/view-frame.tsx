import { useCallback, useEffect, useRef, useState, type ReactNode } from "react";
import { resultText, type Call } from "../agent/turns";
import type { ViewActivity } from "../api/wire";
import { useSession } from "../app/workspace";
import { isRecord, parseJson, pretty } from "../json";
import { CodeBlock } from "../markdown/code-block";
import { Failure, Notice } from "../widgets/notice";
import { useAsync } from "../widgets/use-async";
import { forgetBundles } from "./bundle";
import { fetchView, hostView, type ViewContent, type Wish } from "./host";

const START_LIMIT_MS = 15_000;

interface Props {
  view: ViewActivity;
  call: Call;
  waiting: ReactNode;
}

export default function ViewFrame({ view: given, call, waiting }: Props) {
  const session = useSession();
  // A call's view never changes. The agent copies its messages at every run, and a copy must not restart it.
  const [view] = useState(given);
  const { value, problem, retry } = useAsync(useCallback(() => fetchView(session, view), [session, view]));

  if (problem) return <Failure retry={retry}>The view could not be opened. {problem}</Failure>;
  if (!value) return waiting;
  const restart = () => {
    forgetBundles();
    retry();
  };
  const text = call.result ? resultText(call.result) : "";
  return <Frame view={view} content={value} args={call.args} text={text} restart={restart} />;
}

interface FrameProps {
  view: ViewActivity;
  content: ViewContent;
  args: string;
  text: string;
  restart: () => void;
}

function Frame({ view, content, args, text, restart }: FrameProps) {
  const session = useSession();
  const frame = useRef<HTMLIFrameElement>(null);
  const [height, setHeight] = useState<number>();
  const [stalled, setStalled] = useState(false);
  const [asked, setAsked] = useState<{ wish: Wish; decide: (allowed: boolean) => void }>();

  useEffect(() => {
    const timer = setTimeout(() => setStalled(true), START_LIMIT_MS);
    const parsed = parseJson(args);
    let asking = false;
    const stop = hostView({
      frame: frame.current!,
      session,
      view,
      content,
      args: isRecord(parsed) ? parsed : {},
      resultText: text,
      onHeight: setHeight,
      onReady() {
        clearTimeout(timer);
        setStalled(false);
      },
      // One at a time, so that a view cannot swap the request under the user's pointer.
      async ask(wish) {
        if (asking) return false;
        asking = true;
        const allowed = await new Promise<boolean>((decide) => setAsked({ wish, decide }));
        asking = false;
        setAsked(undefined);
        return allowed;
      },
    });
    return () => {
      clearTimeout(timer);
      stop();
    };
  }, [session, view, content, args, text]);

  return (
    <>
      <iframe ref={frame} title={`View of ${view.tool}`} sandbox="allow-scripts allow-forms" style={{ height }} />
      {stalled && <Failure retry={restart}>The view has not started.</Failure>}
      {asked && <Consent {...asked} />}
    </>
  );
}

function Consent({ wish, decide }: { wish: Wish; decide: (allowed: boolean) => void }) {
  const actions = (
    <>
      <button className="button primary" onClick={() => decide(true)}>
        {wish.kind === "link" ? "Open" : "Approve"}
      </button>
      <button className="button" onClick={() => decide(false)}>
        Deny
      </button>
    </>
  );
  return (
    <Notice tone="warning" icon="pause" actions={actions}>
      This view asks to {wish.kind === "link" ? "open" : "run"}{" "}
      <code>{wish.kind === "link" ? wish.url : wish.name}</code>
      {wish.kind === "call" && <CodeBlock title="Arguments" code={pretty(wish.args)} language="json" />}
    </Notice>
  );
}
