// The host's half of MCP Apps, for one view.

import "./no-eval";
import { AppBridge, PostMessageTransport, type McpUiHostContext } from "@modelcontextprotocol/ext-apps/app-bridge";
import type { Session } from "../agent/session";
import { ApiError, call, getValue, threadPath } from "../api/client";
import type { ViewActivity } from "../api/wire";
import { colour, theme } from "../app/theme";
import { safeUrl } from "../markdown/links";
import { getBundle, type Bundle } from "./bundle";

const MIN_HEIGHT = 44;
const MAX_HEIGHT = 1000;

type ToolResult = Parameters<AppBridge["sendToolResult"]>[0];

export interface ViewContent extends Bundle {
  structuredContent: Record<string, unknown>;
}

/** What a view may do only if the user agrees. */
export type Wish = { kind: "link"; url: string } | { kind: "call"; name: string; args: unknown };

export interface HostOptions {
  frame: HTMLIFrameElement;
  session: Session;
  view: ViewActivity;
  content: ViewContent;
  args: Record<string, unknown>;
  resultText: string;
  onReady: () => void;
  onHeight: (height: number) => void;
  ask: (wish: Wish) => Promise<boolean>;
}

/** The page fetches the bundle and the values itself, so the view never needs a token. */
export async function fetchView(session: Session, view: ViewActivity): Promise<ViewContent> {
  const [bundle, fields] = await Promise.all([
    getBundle(session, view),
    Promise.all(Object.entries(view.refs ?? {}).map(async ([field, ref]) => [field, await getValue(session.id, ref)])),
  ]);
  return { ...bundle, structuredContent: { ...view.data, ...Object.fromEntries(fields) } };
}

const STYLE_VARIABLES = {
  "--color-background-primary": "--surface",
  "--color-background-secondary": "--sunken",
  "--color-text-primary": "--text",
  "--color-text-secondary": "--muted",
  "--color-text-danger": "--danger",
  "--color-text-warning": "--warning",
  "--color-border-primary": "--line-strong",
  "--color-border-secondary": "--line",
  "--color-ring-primary": "--accent",
};

function hostContext(frame: HTMLIFrameElement): McpUiHostContext {
  const colours = Object.entries(STYLE_VARIABLES).map(([theirs, ours]) => [theirs, colour(ours)]);
  return {
    theme: theme.value,
    styles: { variables: Object.fromEntries([...colours, ["--font-sans", getComputedStyle(frame).fontFamily]]) },
    displayMode: "inline",
    availableDisplayModes: ["inline"],
    containerDimensions: { width: frame.clientWidth, maxHeight: MAX_HEIGHT },
    locale: navigator.language,
    timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    platform: "web",
  };
}

/** Loads the sandbox into `frame` and serves the view inside it. Gives the function that ends this. */
export function hostView({ frame, session, view, content, args, resultText, onReady, onHeight, ask }: HostOptions) {
  const { html, policy, structuredContent } = content;
  const bridge = new AppBridge(
    null,
    { name: "Waybill", version: "1" },
    { message: { text: {} }, serverTools: {}, openLinks: {} },
    { hostContext: hostContext(frame) },
  );

  bridge.onsandboxready = () => {
    const resource = { html, policy, title: frame.title };
    void bridge.sendSandboxResourceReady(resource);
  };
  bridge.oninitialized = async () => {
    onReady();
    await bridge.sendToolInput({ arguments: args });
    await bridge.sendToolResult({ content: [{ type: "text", text: resultText }], structuredContent });
  };
  bridge.onsizechange = ({ height }) => {
    if (height !== undefined) onHeight(Math.max(MIN_HEIGHT, Math.min(MAX_HEIGHT, Math.ceil(height))));
  };

  bridge.onmessage = async ({ content: blocks }, { mcpReq }) => {
    const text = blocks.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
    if (!text.trim() || !session.canRun) return { isError: true };
    // A view speaks as the user only in answer to the user. Unprompted, it may fill an empty box and no more.
    // The sandbox sets this mark, over whatever the view put there.
    if (mcpReq._meta?.prompted === true) void session.send({ text, files: [] });
    else if (session.draft.value.text) return { isError: true };
    else session.draft.patch({ text });
    return {};
  };

  // An address can carry data to an origin that the view did not declare.
  bridge.onopenlink = async ({ url }) => {
    const href = safeUrl(url)?.href;
    if (!href || !(await ask({ kind: "link", url: href }))) return { isError: true };
    open(href, "_blank", "noopener,noreferrer");
    return {};
  };

  bridge.oncalltool = async ({ name, arguments: given = {} }) => {
    const body = { toolset: view.toolset, name, arguments: given };
    const post = (extra = {}) =>
      call<ToolResult>("POST", `${threadPath(session.id)}/views/call`, { ...body, ...extra });
    try {
      return await post();
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "approval_required")) throw error;
      if (await ask({ kind: "call", name, args: given })) return post({ approved: true });
      return { isError: true, content: [{ type: "text", text: "The user did not allow this call." }] };
    }
  };

  const restyle = () => bridge.getAppVersion() && bridge.setHostContext(hostContext(frame));
  const unsubscribe = theme.subscribe(restyle);
  const observer = new ResizeObserver(restyle);
  observer.observe(frame);

  const target = frame.contentWindow!;
  void bridge.connect(new PostMessageTransport(target, target)).then(() => target.location.replace("/sandbox.html"));
  return () => {
    unsubscribe();
    observer.disconnect();
    void bridge.close();
  };
}
