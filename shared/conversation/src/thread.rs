//! A thread as the fold of its log. The live run and every reader use this one fold.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::ask::{Answer, Ask};
use crate::compact::Checkpoint;
use crate::id::fingerprint;
use crate::record::{Entry, Question, RunStart};
use crate::size::Size;
use crate::state::{State, Writer};
use crate::{Call, CallResult, Failure, Outcome, Record, Reply, Status, Usage};

#[derive(Debug, Clone, Default)]
pub struct Thread {
    /// The turns that stand. In a thread opened from a checkpoint, only the later ones.
    pub turns: Vec<Turn>,
    pub state: State,
    pub run: Option<Run>,
    /// The length of the log.
    pub entries: u64,
    /// The questions with which the thread last paused, while their step is the latest.
    pub asks: Vec<Ask>,
    pub answers: Vec<Answer>,
    checkpoints: Vec<Checkpoint>,
    /// Every message id that the thread has used, and every request and interrupt that it has served.
    known: HashSet<u64>,
    partial: bool,
}

#[derive(Debug, Clone)]
pub struct Turn {
    /// Absent only where an opening history begins with the assistant.
    pub question: Option<Arc<Question>>,
    pub steps: Vec<Step>,
    /// The log entry that holds the question.
    pub entry: u64,
    pub usage: Vec<Usage>,
    /// The code with which its latest run failed.
    pub failed: Option<String>,
    /// Kept as the turn is folded, since every model step weighs every turn.
    pub(crate) size: Size,
}

impl Turn {
    pub fn has_reasoning(&self) -> bool {
        self.steps.iter().any(|step| !step.reply.reasoning.is_empty())
    }

    pub fn number(&self) -> u32 {
        self.question.as_ref().map_or(0, |question| question.turn)
    }
}

#[derive(Debug, Clone)]
pub struct Step {
    pub reply: Arc<Reply>,
    /// By call, in the order in which they arrived.
    results: IndexMap<String, Arc<CallResult>>,
}

impl Step {
    pub fn result(&self, call: &str) -> Option<&Arc<CallResult>> {
        self.results.get(call)
    }

    pub fn results(&self) -> impl DoubleEndedIterator<Item = &Arc<CallResult>> {
        self.results.values()
    }
}

/// The latest run.
#[derive(Debug, Clone)]
pub struct Run {
    pub start: RunStart,
    pub outcome: Option<Outcome>,
    pub usage: Vec<Usage>,
    /// How many model steps it has stored.
    pub steps: u32,
}

impl Thread {
    /// Folds the entries from `first` on, if they hold the checkpoint that covers the earlier ones
    /// and never rewind past it.
    pub fn from_checkpoint(first: u64, entries: &[Entry]) -> Option<Self> {
        let mut records = entries.iter().flatten();
        let checkpoint = records.find_map(|record| match record {
            Record::Compacted(checkpoint) if checkpoint.entry == first => Some(checkpoint),
            _ => None,
        })?;
        if records.any(|record| matches!(record, Record::Rewound { turn, .. } if *turn < checkpoint.turn)) {
            return None;
        }
        let mut thread = Self {
            state: State::restore(&checkpoint.state),
            known: checkpoint.known.iter().copied().collect(),
            entries: first,
            partial: true,
            ..Self::default()
        };
        entries.iter().for_each(|entry| thread.append(entry));
        Some(thread)
    }

    pub fn append(&mut self, entry: &[Record]) {
        entry.iter().for_each(|record| self.apply(record));
        self.entries += 1;
    }

    /// Folds one record of the entry at `self.entries`.
    pub fn apply(&mut self, record: &Record) {
        record.versions().for_each(|version| self.state.add(version));
        match record {
            Record::Started(start) => {
                self.known.insert(fingerprint(&start.request));
                self.run = Some(Run { start: start.clone(), outcome: None, usage: Vec::new(), steps: 0 });
            }
            Record::Rewound { turn, seqs } => {
                self.turns.retain(|kept| kept.number() < *turn);
                self.checkpoints.retain(|checkpoint| checkpoint.turn <= *turn);
                self.state.rewind(seqs);
            }
            Record::Wrote(_) => {}
            Record::Question(question) => {
                self.known.insert(fingerprint(&question.id));
                self.begin_turn(Some(question.clone()));
                self.forget_asks();
            }
            Record::Reply(reply) => self.add_reply(reply),
            Record::Result(result) => {
                self.known.insert(fingerprint(&result.id));
                if let Some(Turn { steps, size, .. }) = self.turns.last_mut()
                    && let Some(step) = steps.last_mut()
                {
                    size.add_result(result);
                    step.results.insert(result.call.clone(), result.clone());
                }
            }
            Record::Answered(answers) => {
                self.known.extend(answers.iter().map(|answer| fingerprint(&answer.ask)));
                self.answers.clone_from(answers);
            }
            Record::Compacted(checkpoint) => {
                self.count(checkpoint.usage.as_ref());
                self.checkpoints.push(checkpoint.brief());
            }
            Record::Ended(outcome) => self.end(outcome),
        }
    }

    fn begin_turn(&mut self, question: Option<Arc<Question>>) {
        let size = question.as_deref().map(Size::of_question).unwrap_or_default();
        self.turns.push(Turn {
            question,
            steps: Vec::new(),
            entry: self.entries,
            usage: Vec::new(),
            failed: None,
            size,
        });
    }

    fn add_reply(&mut self, reply: &Arc<Reply>) {
        self.known.insert(fingerprint(&reply.id));
        self.known.extend(reply.calls.iter().map(|call| fingerprint(&call.id)));
        if self.turns.is_empty() {
            self.begin_turn(None);
        }
        self.count(reply.usage.as_ref());
        self.forget_asks();
        if let Some(run) = &mut self.run {
            run.steps += u32::from(reply.usage.is_some());
        }
        if let Some(turn) = self.turns.last_mut() {
            turn.size.add_reply(reply);
            turn.steps.push(Step { reply: reply.clone(), results: IndexMap::new() });
        }
    }

    fn count(&mut self, usage: Option<&Usage>) {
        let Some(usage) = usage else { return };
        let totals = [self.run.as_mut().map(|run| &mut run.usage), self.turns.last_mut().map(|turn| &mut turn.usage)];
        totals.into_iter().flatten().for_each(|total| usage.add_to(total));
    }

    fn forget_asks(&mut self) {
        self.asks.clear();
        self.answers.clear();
    }

    fn end(&mut self, outcome: &Outcome) {
        self.forget_asks();
        if let Outcome::Interrupt(asks) = outcome {
            self.asks.clone_from(asks);
        }
        if let Some(turn) = self.turns.last_mut() {
            turn.failed = if let Outcome::Error(failure) = outcome { Some(failure.code.clone()) } else { None };
        }
        if let Some(run) = &mut self.run {
            run.outcome = Some(outcome.clone());
        }
    }

    /// Whether every turn is here, and not only those since a checkpoint.
    pub fn is_whole(&self) -> bool {
        !self.partial
    }

    pub fn knows(&self, id: &str) -> bool {
        self.known.contains(&fingerprint(id))
    }

    pub(crate) fn known(&self) -> Vec<u64> {
        self.known.iter().copied().collect()
    }

    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        self.checkpoints.last()
    }

    /// The number of the latest turn.
    pub fn turn(&self) -> u32 {
        self.turns.last().map_or(0, Turn::number)
    }

    pub fn step(&self) -> Option<&Step> {
        self.turns.last()?.steps.last()
    }

    pub fn steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.turns.iter().flat_map(|turn| &turn.steps)
    }

    pub fn has_reasoning(&self) -> bool {
        self.turns.iter().any(Turn::has_reasoning)
    }

    /// The calls that have no result yet. Only the latest step can have any.
    pub fn open_calls(&self) -> impl Iterator<Item = &Call> {
        self.step().into_iter().flat_map(|step| step.reply.calls.iter().filter(|call| step.result(&call.id).is_none()))
    }

    pub fn open_asks(&self) -> &[Ask] {
        if self.answers.is_empty() { &self.asks } else { &[] }
    }

    /// The run that has started and not ended.
    pub fn open_run(&self) -> Option<&Run> {
        self.run.as_ref().filter(|run| run.outcome.is_none())
    }

    /// The ids of the user, assistant and tool messages, in order.
    pub fn message_ids(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.turns.iter().flat_map(|turn| {
            let steps = turn.steps.iter().flat_map(|step| {
                let reply = step.reply.has_message().then_some(step.reply.id.as_str());
                reply.into_iter().chain(step.results().map(|result| result.id.as_str()))
            });
            turn.question.iter().map(|question| question.id.as_str()).chain(steps)
        })
    }

    pub fn writer(&self) -> Writer {
        Writer { turn: self.turn(), next_seq: self.state.next_seq(), blobs: Vec::new() }
    }

    /// The entry that ends the open run early. It keeps what had streamed, and gives every call a result.
    pub fn abandon(&self, draft: Option<Reply>, outcome: Outcome) -> Entry {
        let close = |call: &Call, status, why: &str| Record::Result(Arc::new(CallResult::text(call, status, why)));
        let (status, why) = match outcome {
            Outcome::Cancelled => (Status::Cancelled, "The user stopped the run. The call may have taken effect."),
            _ => (
                Status::Unknown,
                "The run was interrupted, so the outcome of this call is unknown. It may have taken effect.",
            ),
        };
        let mut entry: Entry = self.open_calls().map(|call| close(call, status, why)).collect();
        if let Some(mut reply) = draft.filter(|reply| !reply.is_empty()) {
            reply.finish(false);
            let reply = Arc::new(reply);
            entry.push(Record::Reply(reply.clone()));
            entry.extend(
                reply.calls.iter().map(|call| close(call, Status::Cancelled, "The call was cut off and did not run.")),
            );
        }
        entry.push(Record::Ended(outcome));
        entry
    }

    /// The entry that ends a run whose process is gone. Readers fold it; the next writer stores it.
    pub fn repair(&self, journalled: Option<Reply>) -> Entry {
        match self.open_run() {
            Some(_) => self.abandon(journalled, Outcome::Error(Failure::interrupted())),
            None => Entry::new(),
        }
    }
}
