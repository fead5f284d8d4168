//! One model step: fitting the prompt to the window, streaming the reply, and trying again where
//! that shows nothing twice.

use std::convert::Infallible;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use waybill_conversation::handle::{self, Values};
use waybill_conversation::prompt::{self, Message, Piece, Prompt, RESULT_CAP, Recipe};
use waybill_conversation::reply::Seen;
use waybill_conversation::thread::Turn;
use waybill_conversation::tool::Kind as ToolKind;
use waybill_conversation::{Delta, Failure, Record, Reply, Tools, Usage, attachment, compact, text};
use waybill_model::{Kind, ModelError};
use waybill_settings::Provider;
use waybill_store::Journal;

use crate::Agent;
use crate::run::{Run, Stop};

const JOURNAL_EVERY: Duration = Duration::from_secs(1);
/// A provider that asks for a longer wait is reported as limiting.
const MAX_WAIT: Duration = Duration::from_secs(60);
const MIN_CAP: usize = 500;
/// Reserved for the answer before its length is known.
const ANSWER_TOKENS: u64 = 4000;

pub struct Thinker<'a> {
    agent: &'a Agent,
    recipe: Recipe<'a>,
    /// The model's window, less whatever the provider's refusals have shown.
    window: u64,
    files: Values,
}

impl<'a> Thinker<'a> {
    pub fn new(agent: &'a Agent, tools: &'a Tools, context: &'a str) -> Self {
        let unsupported = agent.settings.unsupported_types();
        let recipe = Recipe {
            model: &agent.label,
            system: &agent.system,
            context,
            tools,
            unsupported,
            cap: RESULT_CAP,
            plain: false,
        };
        Self { agent, recipe, window: agent.settings.context_tokens, files: Values::new() }
    }

    /// A whole reply. On any failure, what had streamed is left in the feed.
    pub async fn think(&mut self, run: &mut Run) -> Result<Reply, Stop> {
        let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_jitter();
        let mut waits = backoff.with_max_times(self.agent.limits.model_retries).build();
        let mut overflowed_at = None;
        loop {
            let tokens = self.fit(run).await?;
            if overflowed_at.is_some_and(|before| tokens >= before) {
                return Err(ModelError::new(Kind::Overflow, "").failure().into());
            }
            run.held.meter.cover(run.used, tokens + ANSWER_TOKENS).await?;
            let Err(error) = self.attempt(run, tokens).await? else { return Ok(self.finish(run)) };
            let cause = text::clip(&error.cause, 600);
            tracing::warn!(kind = ?error.kind, cause = &*cause, fix = error.fix(), "the model call failed");
            let wait = waits
                .next()
                .map(|wait| error.retry_after.unwrap_or(wait))
                .filter(|wait| error.is_transient() && *wait <= MAX_WAIT);
            match (error.kind, wait) {
                _ if !run.feed.peek(Reply::is_empty) => return Err(error.failure().into()),
                (Kind::Overflow, _) => (overflowed_at, self.window) = (Some(tokens), tokens.min(self.window) * 2 / 3),
                (Kind::Rejected, _) if !self.recipe.plain && prompt::can_be_plainer(&run.thread) => {
                    self.recipe.plain = true
                }
                (Kind::Rejected, _) if has_new_files(run) => {
                    let message = "The model provider rejected the attached file. The model may not take files of \
                        this kind or size.";
                    return Err(Failure::new("attachment_rejected", message).into());
                }
                (_, Some(wait)) => {
                    overflowed_at = None;
                    run.held.signal.race(tokio::time::sleep(wait)).await?;
                }
                _ => return Err(error.failure().into()),
            }
        }
    }

    async fn attempt(&mut self, run: &mut Run, tokens: u64) -> Result<Result<(), ModelError>, Stop> {
        let files: Vec<_> = self
            .recipe
            .files(&run.thread)
            .0
            .iter()
            .filter_map(|file| run.thread.state.by_seq(file.seq).cloned())
            .collect();
        self.files.retain(|seq, _| files.iter().any(|version| version.seq == *seq));
        run.held.signal.race(run.held.lease.log.fetch(&files, &mut self.files)).await??;
        let prompt = self.recipe.prompt(&run.thread, &self.files);
        run.feed.stream(|draft| *draft = Reply::begin(prompt.binding.clone()));

        let (feed, began, mut first_token) = (&run.feed, run.held.began, run.first_token);
        let mut sink = |mut delta| {
            if let Delta::Call { name, .. } = &mut delta {
                // The client knows its own tool by its own name, whatever alias the model was given.
                let own = self.recipe.tools.get(name).filter(|tool| tool.kind == ToolKind::Client);
                *name = own.map_or_else(|| text::head(name, 200).to_owned(), |tool| tool.name.clone());
            }
            feed.stream(|draft| {
                draft.push(delta);
                if first_token.is_none() && !draft.is_empty() {
                    first_token = Some(began.elapsed());
                }
            });
        };
        let streaming = async {
            tokio::select! {
                biased;
                ended = self.agent.model.reply(&prompt, &mut sink) => ended,
                never = journal(run) => match never {},
            }
        };
        let ended = run.held.signal.race(streaming).await;
        run.first_token = first_token;
        let (used, blank) = run.feed.stream(|draft| {
            let usage = self.signed(draft.usage.take());
            let estimate =
                if draft.is_empty() { 0 } else { tokens + (draft.text.len() + draft.reasoning.len()) as u64 / 4 };
            let used = if usage.total() > 0 { usage.total() } else { estimate };
            draft.usage = Some(usage);
            (used, text::is_blank(&draft.text) && draft.calls.is_empty())
        });
        run.used += used;
        Ok(ended?.and(if blank { Err(ModelError::new(Kind::Empty, "no text and no call")) } else { Ok(()) }))
    }

    fn signed(&self, usage: Option<Usage>) -> Usage {
        let settings = &self.agent.settings;
        Usage { provider: settings.provider.name().into(), model: settings.model.clone(), ..usage.unwrap_or_default() }
    }

    fn finish(&self, run: &Run) -> Reply {
        let mut reply = run.feed.peek(Reply::clone);
        reply.finish(true);
        for call in &mut reply.calls {
            // Broken arguments and handles never reach a client: the server refuses such a call.
            call.client = self.recipe.tools.get(&call.name).is_some_and(|tool| tool.kind == ToolKind::Client)
                && call.parse().is_ok_and(|arguments| handle::find(&arguments).is_empty());
        }
        reply
    }

    /// Compacts older turns, and then cuts the longest results, until the prompt leaves room for an
    /// answer. Gives its estimated tokens.
    async fn fit(&mut self, run: &mut Run) -> Result<u64, Stop> {
        let tokens = self.recipe.tokens(&run.thread);
        if tokens <= self.window * 3 / 4 {
            return Ok(tokens);
        }
        // What no compaction can remove must not cost the thread its earlier turns.
        let fixed = self.recipe.fixed_tokens();
        let own = run.thread.turns.last().map_or(0, |turn| turn.tokens(MIN_CAP));
        if fixed + own > self.agent.settings.context_tokens * 3 / 2 {
            return Err(ModelError::new(Kind::Overflow, "").failure().into());
        }
        let limit = (self.window * 3 / 4).max(fixed + self.window / 8);
        if tokens > limit {
            self.compact(run, (limit - fixed) / 3).await?;
        }
        let longest = prompt::window(&run.thread).iter().map(Turn::longest_result).max().unwrap_or(0);
        while self.recipe.tokens(&run.thread) > limit && self.recipe.cap.min(longest) / 2 >= MIN_CAP {
            self.recipe.cap = self.recipe.cap.min(longest) / 2;
        }
        Ok(self.recipe.tokens(&run.thread))
    }

    async fn compact(&self, run: &mut Run, keep_tokens: u64) -> Result<(), Stop> {
        let Some(plan) = compact::plan(&run.thread, keep_tokens, self.recipe.cap) else { return Ok(()) };
        let mut reply = Reply::default();
        if self.agent.settings.provider != Provider::Echo {
            let digest = plan.digest((self.window * 2) as usize);
            run.held.meter.cover(run.used, digest.len() as u64 / 4 + ANSWER_TOKENS).await?;
            let (tools, messages) = (&Tools::default(), vec![Message::User(vec![Piece::Text(digest.into())])]);
            let prompt = Prompt {
                system: compact::INSTRUCTIONS,
                context: "",
                tools,
                messages,
                binding: "summary".into(),
                plain: true,
            };
            if let Err(error) =
                run.held.signal.race(self.agent.model.reply(&prompt, &mut |delta| reply.push(delta))).await?
            {
                tracing::warn!(kind = ?error.kind, "the model gave no summary, so a digest stands in");
                reply.text.clear();
            }
        }
        let bytes = (self.window / 3) as usize;
        let summary =
            if text::is_blank(&reply.text) { plan.digest(bytes).into() } else { text::clip(&reply.text, bytes) };
        let usage = reply.usage.take().map(|usage| self.signed(Some(usage)));
        let used = usage.as_ref().map_or(0, Usage::total);
        let checkpoint = plan.checkpoint(&summary, usage);
        run.used += used;
        run.commit(Record::Compacted(checkpoint.into())).await
    }
}

fn has_new_files(run: &Run) -> bool {
    let question = run.thread.turns.last().filter(|turn| turn.steps.is_empty()).and_then(|turn| turn.question.as_ref());
    question.is_some_and(|question| question.files().any(|file| attachment::is_shown(&file.mime)))
}

/// Saves what has streamed, about once a second. No token waits for it, and a failure only delays it.
async fn journal(run: &Run) -> Infallible {
    let Some(current) = &run.thread.run else { return std::future::pending().await };
    let (mut journal, mut saved, mut unsent) = (Journal::of(current), Seen::default(), None);
    loop {
        tokio::time::sleep(JOURNAL_EVERY).await;
        let fresh = || run.feed.peek(|draft| (draft.seen() != saved).then(|| (draft.since(&saved), draft.seen())));
        let Some((fragment, seen)) = unsent.take().or_else(fresh) else { continue };
        match journal.write(&run.held.lease, &fragment).await {
            Ok(()) => saved = seen,
            Err(_) => unsent = Some((fragment, seen)),
        }
    }
}
