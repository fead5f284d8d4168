import type { AgentSubscriber, Interrupt, Message, ResumeEntry, UserMessage } from "@ag-ui/client";
import { ApiError, call, getThread, isPassing, messageOf, threadPath } from "../api/client";
import type { Ending, Thread, ToolState } from "../api/wire";
import { Store } from "../store";
import { EMPTY, fromContent, joined, keepDraft, keptDraft, toContent, type Draft } from "./draft";
import { paced } from "./paced";
import { WaybillAgent } from "./waybill-agent";

export interface SessionState {
  /** "new" until the server has the thread. */
  status: "new" | "loading" | "ready" | "missing" | "failed";
  phase: "idle" | "sending" | "streaming" | "reconnecting";
  stopping: boolean;
  title?: string;
  messages: Message[];
  toolState: ToolState;
  interrupts: Interrupt[];
  /** The message whose tokens are arriving. */
  writing?: string;
  /** How the latest run ended. */
  ending?: Ending;
  /** Why the last request was not carried out. */
  problem?: string;
}

interface Request {
  message?: UserMessage;
  replaceFrom?: string;
  resume?: ResumeEntry[];
  runId?: string;
}

/** What one connection came to. */
interface Stream {
  started: boolean;
  ending?: Ending;
  /** The server had to correct the history, so receipts may be missing or out of place. */
  corrected: boolean;
  error?: unknown;
}

const MAX_RETRY_MS = 8000;

// `crypto.randomUUID` is missing from pages served over plain HTTP.
export const newId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("");

/**
 * One open thread. It shows what the agent holds while a stream is whole, and goes back to the server's copy
 * whenever that is in doubt: after a failure, a stop, a broken connection or a change made elsewhere.
 */
export class Session {
  readonly id: string;
  readonly state: Store<SessionState>;
  readonly draft: Store<Draft>;
  /** Called when the server takes a run that this page asked for. */
  onRunTaken?: () => void;

  private readonly agent: WaybillAgent;
  private runId?: string;
  private inFlight = EMPTY;
  private closed = false;
  private readonly redraw = paced(() => this.update({}));
  private runs = 0;
  private wake?: () => void;
  /** The last question that failed to go. Sent again unchanged, it is a retry, which the server never runs twice. */
  private unsent?: { fingerprint: string; request: Request };

  constructor(id?: string) {
    this.id = id ?? newId();
    this.agent = new WaybillAgent(this.id);
    this.state = new Store<SessionState>({
      status: id ? "loading" : "new",
      phase: "idle",
      stopping: false,
      messages: [],
      toolState: {},
      interrupts: [],
    });
    this.draft = new Store(keptDraft(this.draftName));
    this.draft.subscribe(() => this.keepDraft());
    if (id) void this.refresh();
  }

  private get draftName() {
    return this.state.value.status === "new" ? "" : this.id;
  }

  private keepDraft() {
    keepDraft(this.draftName, joined(this.inFlight, this.draft.value));
  }

  get canRun() {
    const { status, phase } = this.state.value;
    return phase === "idle" && (status === "new" || status === "ready");
  }

  /** Asks a question. If the server does not take it, it goes back into the box. */
  async send(draft: Draft) {
    const content = toContent(draft);
    const fingerprint = JSON.stringify([content, this.lastMessageId()]);
    const request: Request =
      this.unsent?.fingerprint === fingerprint
        ? this.unsent.request
        : { message: { id: newId(), role: "user", content }, runId: newId(), resume: this.skipInterrupts() };

    // The page may leave for sign-in before the question has gone.
    this.inFlight = draft;
    this.keepDraft();
    const taken = this.canRun && (await this.run(request, { shownAtOnce: true }));
    this.inFlight = EMPTY;
    this.keepDraft();
    this.unsent = taken ? undefined : { fingerprint, request };
    if (!taken) this.putBack(draft);
  }

  /** Replaces a question, and everything after it. */
  edit(replaceFrom: string, draft: Draft) {
    return this.run({ message: { id: newId(), role: "user", content: toContent(draft) }, replaceFrom });
  }

  regenerate() {
    return this.run({ message: this.agent.transcript.findLast((message) => message.role === "user") });
  }

  /** Picks up after a failure or a stop. */
  carryOn() {
    return this.run({});
  }

  answer(resume: ResumeEntry[]) {
    return this.run({ resume });
  }

  /** Hanging up would not stop a run, so this asks the server. */
  async stop() {
    this.update({ stopping: true });
    if (!this.runId) return;
    try {
      await call("POST", `${threadPath(this.id)}/cancel`, { runId: this.runId });
    } catch (error) {
      this.update({ stopping: false, problem: `The run was not stopped. ${messageOf(error)}` });
    }
  }

  /** Loads the thread, or catches up with changes made elsewhere. */
  async refresh() {
    this.wake?.();
    const { status, phase } = this.state.value;
    if (phase !== "idle" || status === "new") return;
    const runs = this.runs;
    try {
      const thread = await getThread(this.id);
      if (runs !== this.runs || this.closed) return;
      this.adopt(thread);
      if (thread.running) await this.follow(thread);
    } catch (error) {
      if (error instanceof ApiError && error.status === 404) this.update({ status: "missing" });
      else if (status !== "ready") this.update({ status: "failed", problem: messageOf(error) });
    }
  }

  /** Drops a connection that the browser knows to be dead. */
  hangUp() {
    if (this.state.value.phase === "streaming") this.agent.abortRun();
  }

  /** Stops listening. A run carries on at the server, and a question on its way still arrives. */
  close() {
    this.closed = true;
    this.hangUp();
    this.wake?.();
  }

  putBack(draft: Draft) {
    this.draft.set(joined(draft, this.draft.value));
  }

  /** Resolves as soon as it is known whether the server took the request. */
  private run(request: Request, { shownAtOnce = false } = {}): Promise<boolean> {
    if (!this.canRun) return Promise.resolve(false);
    return new Promise((decided) => void this.perform(request, shownAtOnce, decided));
  }

  private async perform(request: Request, shownAtOnce: boolean, decided: (taken: boolean) => void) {
    const { message, replaceFrom, resume, runId = newId() } = request;
    const before = this.agent.transcript;
    const forwardedProps = { waybill: { lastMessageId: this.lastMessageId(), replaceFrom } };
    this.runs++;
    this.runId = undefined;
    this.agent.outgoing = message ? [message] : [];
    this.agent.pendingInterrupts = [];
    this.agent.transcript = message && shownAtOnce ? [...before, message] : before;
    this.update({ phase: "sending", problem: undefined });

    const taken = () => {
      if (this.state.value.status === "new") keepDraft("", EMPTY);
      this.update({ status: "ready" });
      decided(true);
      this.onRunTaken?.();
    };
    const stream = await this.listen((events) => this.agent.runAgent({ runId, forwardedProps, resume }, events), taken);

    if (!stream.started) {
      // An answer can be lost after the request has arrived.
      const unanswered = !stream.ending && isPassing(stream.error);
      const thread = unanswered ? await getThread(this.id).catch(() => undefined) : undefined;
      if (thread?.lastRun?.runId === runId) {
        taken();
        return this.follow(thread);
      }
      this.agent.transcript = before;
      this.update({ phase: "idle", stopping: false, problem: whyNotSent(stream) });
      decided(false);
      if (stream.error instanceof ApiError && stream.error.status === 409) await this.refresh();
      return;
    }

    // The transcript names an attachment by its key, which only the stored message has.
    const hasFiles = typeof message?.content === "object";
    if (isWhole(stream) && !hasFiles) return this.finish(stream.ending);
    await this.follow(undefined, stream);

    const lost = stream.ending?.status === "error" && !this.agent.transcript.some(({ id }) => id === message?.id);
    if (message && lost && !this.closed) {
      this.putBack(fromContent(message.content));
      this.update({ problem: whyNotSent(stream) });
    }
  }

  /** Attaches again and again until the latest run has ended and the page holds what the server does. */
  private async follow(known?: Thread, last?: Stream) {
    this.runs++;
    this.update({ phase: !last || last.ending ? "streaming" : "reconnecting" });
    for (let failures = 0; !this.closed; failures++) {
      try {
        const thread = known ?? (await getThread(this.id));
        known = undefined;
        if (this.closed) return;
        if (!thread.running) {
          this.adopt(thread);
          return this.finish(thread.lastRun);
        }
        this.runId = thread.lastRun?.runId;
        const stream = await this.listen((events) => this.agent.connectAgent({}, events));
        if (isWhole(stream)) return this.finish(stream.ending);
        if (stream.ending && (failures === 0 || stream.ending.status !== "error")) continue;
        if (!stream.ending) this.update({ phase: "reconnecting" });
        await this.pause(stream.started ? Math.min(failures, 2) : failures);
      } catch (error) {
        if (!isPassing(error)) {
          const gone = (error as ApiError).status === 404;
          if (gone) this.update({ status: "missing" });
          return this.finish({ status: "error", message: messageOf(error) });
        }
        this.update({ phase: "reconnecting" });
        await this.pause(failures);
      }
    }
  }

  private pause(failures: number) {
    return new Promise<void>((resolve) => {
      this.wake = resolve;
      setTimeout(resolve, Math.min(250 * 2 ** failures, MAX_RETRY_MS));
    });
  }

  private async listen(connect: (events: AgentSubscriber) => Promise<unknown>, onStart?: () => void) {
    const stream: Stream = { started: false, corrected: false };
    let opening = true;
    const write = ({ event }: { event: { messageId: string } }) => this.update({ writing: event.messageId });
    const rest = () => this.update({ writing: undefined });

    await connect({
      onEvent: ({ event }) => void (opening &&= ["RUN_STARTED", "MESSAGES_SNAPSHOT"].includes(event.type)),
      onMessagesChanged: this.redraw,
      onStateChanged: this.redraw,
      onTextMessageStartEvent: write,
      onReasoningMessageStartEvent: write,
      onTextMessageEndEvent: rest,
      onReasoningMessageEndEvent: rest,
      onRunStartedEvent: ({ event }) => {
        stream.started = true;
        this.runId = event.runId;
        this.update({ phase: "streaming", ending: undefined, interrupts: [] });
        onStart?.();
        if (this.state.value.stopping) void this.stop();
        if (this.closed) this.hangUp();
      },
      onMessagesSnapshotEvent: ({ event }) => {
        // An opening snapshot is the whole truth: merged by id, it could leave half-streamed reasoning to be doubled.
        // An empty one ahead of it would only make the page blink. After any later one, the thread is read again.
        const whole = opening && event.messages.some(({ role }) => role === "user");
        stream.corrected ||= !opening;
        if (whole) this.agent.transcript = event.messages;
        return { messages: whole ? this.agent.messages : undefined, stopPropagation: true };
      },
      onRunFinishedEvent: (finish) => {
        stream.ending = { status: finish.outcome };
        if (finish.outcome === "interrupt") this.update({ interrupts: finish.interrupts });
      },
      onRunErrorEvent: ({ event: { code, message } }) => {
        // The client reports its own hanging up as an error of the run.
        if (code !== "abort") stream.ending = { status: "error", code, message };
      },
      onRunFailed: ({ error }) => {
        stream.error = error;
        return { stopPropagation: true } as object;
      },
    }).catch((error) => (stream.error ??= error));
    rest();
    return stream;
  }

  private adopt({ messages, state, interrupts, title, lastRun, running }: Thread) {
    this.agent.transcript = messages;
    this.agent.state = { toolState: state };
    const problem = this.state.value.status === "ready" ? this.state.value.problem : undefined;
    this.update({ status: "ready", title, interrupts, problem, ending: running ? undefined : lastRun });
  }

  private finish(ending?: Ending) {
    this.runId = undefined;
    this.update({ phase: "idle", stopping: false, ending });
  }

  /** A new question sets aside whatever was waiting for an answer. */
  private skipInterrupts(): ResumeEntry[] | undefined {
    const { interrupts } = this.state.value;
    return interrupts.length ? interrupts.map(({ id }) => ({ interruptId: id, status: "cancelled" })) : undefined;
  }

  private lastMessageId() {
    return this.agent.transcript.findLast(({ role }) => ["user", "assistant", "tool"].includes(role))?.id ?? null;
  }

  private update(changes: Partial<SessionState>) {
    this.state.patch({ messages: this.agent.transcript, toolState: this.agent.state.toolState ?? {}, ...changes });
  }
}

const isWhole = ({ ending, corrected }: Stream) =>
  !corrected && (ending?.status === "success" || ending?.status === "interrupt");

function whyNotSent({ ending, error }: Stream) {
  return `Not sent. ${ending?.message ?? (error ? messageOf(error) : "The server gave no answer.")}`;
}
