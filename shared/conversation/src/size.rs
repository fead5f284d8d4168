//! How much of a prompt a turn takes up.

use crate::record::{Part, Question};
use crate::thread::{Step, Turn};
use crate::{CallResult, Reply};

#[derive(Debug, Clone, Default)]
pub(crate) struct Size {
    bytes: usize,
    longest_result: usize,
    pub has_files: bool,
}

impl Size {
    pub fn of_question(question: &Question) -> Self {
        let parts = question.parts.iter().map(|part| match part {
            Part::Text(text) => text.len(),
            Part::File(_) => 100,
        });
        Self { bytes: parts.sum(), longest_result: 0, has_files: question.files().next().is_some() }
    }

    pub fn add_reply(&mut self, reply: &Reply) {
        self.bytes += reply.text.len() + 30 + reply.calls.iter().map(|call| call.arguments.len() + 60).sum::<usize>();
    }

    pub fn add_result(&mut self, result: &CallResult) {
        self.bytes += result.content.len();
        self.longest_result = self.longest_result.max(result.content.len());
        self.has_files |= !result.images.is_empty();
    }
}

impl Turn {
    /// A rough count of its tokens, with each result cut to `cap` bytes.
    pub fn tokens(&self, cap: usize) -> u64 {
        let steps = if self.size.longest_result > cap { &self.steps[..] } else { &[] };
        let cut: usize =
            steps.iter().flat_map(Step::results).map(|result| result.content.len().saturating_sub(cap)).sum();
        (self.size.bytes - cut) as u64 / 4
    }

    pub fn longest_result(&self) -> usize {
        self.size.longest_result
    }
}
