//! One schedule: clients at work on two threads through three workers.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use waybill_api::attach::attach;
use waybill_api::{ApiError, Request};
use waybill_conversation::log::{Consent, ToolId, ViewCall};
use waybill_conversation::{Status, id};
use waybill_store::ThreadKey;

use super::client::{Heard, reloaded};
use super::worker::Worker;
use super::world::World;

pub const OWNER: &str = "someone";
/// Only the second is ever deleted.
pub const THREADS: [&str; 2] = ["kept", "deleted"];
/// Longer than any pause, and the lease after it.
const SETTLE: Duration = Duration::from_secs(70);

pub struct Attempt {
    pub thread: &'static str,
    pub began: Instant,
    /// Absent for an attach.
    pub input: Option<Value>,
    pub heard: Heard,
}

pub struct Schedule {
    pub world: Arc<World>,
    workers: Mutex<Vec<Worker>>,
    pub attempts: Mutex<Vec<Attempt>>,
    /// By run: the messages and calls that its user saw, and asked to have replaced.
    pub replaceable: Mutex<HashMap<String, Vec<String>>>,
    /// By run: when a request to stop it was answered with yes.
    pub stops: Mutex<HashMap<String, Instant>>,
    /// The views' calls that were said to be stored.
    pub view_calls: Mutex<Vec<String>>,
    /// Until when a delete could have taken effect.
    pub deleting_until: Mutex<Option<Instant>>,
}

pub fn request(thread: &str, body: &Value) -> Request {
    let (owner, parameters, body) = (OWNER.into(), vec![thread.into()], body.to_string().into());
    let (member, headers) = Default::default();
    Request { owner, member, parameters, query: String::new(), headers, body, time_left: None }
}

pub fn question() -> Value {
    json!({"id": id::mint("q"), "role": "user", "content": "and then? ".repeat(60)})
}

impl Schedule {
    /// Returns once the faults have ended, and all that they held up has come to rest.
    pub async fn play(world: Arc<World>) -> Self {
        let this = Self {
            workers: Mutex::new((0..3).map(|_| Worker::start(&world)).collect()),
            world,
            attempts: Mutex::default(),
            replaceable: Mutex::default(),
            stops: Mutex::default(),
            view_calls: Mutex::default(),
            deleting_until: Mutex::default(),
        };
        futures::future::join_all((0..3).map(|_| this.client())).await;
        this.world.calm.store(true, Ordering::Relaxed);
        sleep(if this.world.continues { 3 * SETTLE } else { SETTLE }).await;
        this
    }

    pub fn worker(&self) -> Worker {
        let worker = &mut self.workers.lock().unwrap()[self.world.below(3) as usize];
        if worker.process.is_dead() {
            *worker = Worker::start(&self.world);
        }
        worker.clone()
    }

    async fn client(&self) {
        for _ in 0..4 {
            self.world.wait(if self.world.below(3) == 0 { 25_000 } else { 3000 }).await;
            let thread = THREADS[usize::from(self.world.below(3) == 0)];
            if thread == THREADS[1] && self.world.below(3) == 0 {
                self.delete(thread).await;
                continue;
            }
            let input = self.next_input(thread).await;
            // Meanwhile another tab stops the run, follows it, sends it again, repeats it as a new run or uses a view.
            let meddle = async {
                self.world.wait(3000).await;
                match self.world.below(7) {
                    0 => self.cancel(thread, &input).await,
                    1 | 2 => self.follow(thread).await,
                    3 => drop(self.run(thread, input.clone()).await),
                    4 if input["resume"].is_array() => {
                        drop(self.run(thread, json!({"threadId": thread, "resume": input["resume"]})).await)
                    }
                    5 if thread == THREADS[0] => self.use_view(thread).await,
                    _ => {}
                }
            };
            tokio::join!(self.run(thread, input.clone()), meddle);
        }
    }

    pub async fn reload(&self, thread: &str) -> Value {
        let Worker { process, agent } = self.worker();
        match process.serve(waybill_get_thread::handle(agent.store.clone(), request(thread, &json!({})))).await {
            Some(Ok(response)) => {
                serde_json::from_slice(&response.into_body().collect().await.unwrap().to_bytes()).unwrap()
            }
            _ => Value::Null,
        }
    }

    async fn next_input(&self, thread: &str) -> Value {
        let held = self.reload(thread).await;
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let mut input =
            json!({"threadId": thread, "runId": id::mint("run"), "tools": [{"name": "pick", "description": ""}]});
        let messages = list(&held["messages"]);
        let questions: Vec<_> = (0..messages.len()).filter(|at| messages[*at]["role"] == "user").collect();
        let replaces = !questions.is_empty() && self.world.below(4) == 0;
        if replaces || self.world.below(2) == 0 {
            // Some clients wrongly count a subagent's messages.
            let counts_all = self.world.below(4) == 0;
            let last = messages.iter().rfind(|message| {
                let is_own = message["subagentRunId"].is_null();
                message["role"] != "activity" && message["role"] != "reasoning" && (is_own || counts_all)
            });
            input["forwardedProps"] = json!({"waybill": {"lastMessageId": last.map(|last| &last["id"])}});
        }
        if replaces {
            let at = questions[self.world.below(questions.len() as u64) as usize];
            if Some(&at) == questions.last() && self.world.below(4) > 0 {
                input["messages"] = json!([messages[at]]);
            } else {
                input["messages"] = json!([{"id": id::mint("q"), "role": "user", "content": id::mint("edit")}]);
                input["forwardedProps"]["waybill"]["replaceFrom"] = messages[at]["id"].clone();
            }
            let seen = reloaded(&json!({"messages": messages[at..]})).into_keys().collect();
            self.replaceable.lock().unwrap().insert(input["runId"].as_str().unwrap().into(), seen);
            // Meanwhile the thread may go on without this client.
            self.world.wait(4000).await;
            return input;
        }
        let approve =
            |ask: Value| json!({"interruptId": ask["id"], "status": "resolved", "payload": {"approved": true}});
        let result =
            |call: Value| json!({"id": id::mint("t"), "role": "tool", "toolCallId": call, "content": "picked"});
        match (list(&held["interrupts"]), list(&held["lastRun"]["pendingToolCallIds"])) {
            (asks, _) if !asks.is_empty() => input["resume"] = asks.into_iter().map(approve).collect(),
            (_, calls) if !calls.is_empty() && self.world.below(3) > 0 => {
                input["messages"] = calls.into_iter().map(result).collect()
            }
            _ => input["messages"] = json!([question()]),
        }
        input
    }

    /// Gives the terminal event, if one came.
    pub async fn run(&self, thread: &'static str, input: Value) -> Option<Value> {
        let (Worker { process, agent }, began, mut heard) = (self.worker(), Instant::now(), Heard::default());
        let patience = if self.world.is_calm() || self.world.below(6) > 0 { usize::MAX } else { 2 };
        let is_slow = !self.world.is_calm() && self.world.below(3) == 0;
        let listen = async {
            let response =
                waybill_post_run::handle(agent, request(thread, &input)).await.unwrap_or_else(ApiError::into_response);
            if response.status() == 429 {
                self.world.count("budget_exceeded");
            }
            if !response.status().is_success() {
                return;
            }
            let mut frames = response.into_body().into_data_stream().take(patience);
            while let Some(frame) = frames.next().await {
                heard.take(&frame.unwrap());
                if is_slow {
                    self.world.wait(8000).await;
                }
            }
            self.world
                .require(heard.terminal.is_some() || patience == 2, || "a stream ended with no terminal event".into());
        };
        process.serve(listen).await;
        let terminal = heard.terminal.clone();
        self.attempts.lock().unwrap().push(Attempt { thread, began, input: Some(input), heard });
        terminal
    }

    pub async fn attach(&self, thread: &str, request: Option<&str>) -> Heard {
        let (Worker { process, agent }, mut heard) = (self.worker(), Heard::default());
        let listen = async {
            let mut frames = attach(&agent.store, &ThreadKey::new(OWNER, thread), request, None).await.ok()?;
            while let Some(frame) = frames.next().await {
                heard.take(&frame);
            }
            Some(())
        };
        process.serve(listen).await;
        heard
    }

    async fn follow(&self, thread: &'static str) {
        let (began, heard) = (Instant::now(), self.attach(thread, None).await);
        self.attempts.lock().unwrap().push(Attempt { thread, began, input: None, heard });
    }

    async fn cancel(&self, thread: &str, input: &Value) {
        let Worker { process, agent } = self.worker();
        let run = input["runId"].as_str().unwrap();
        if matches!(process.serve(agent.store.cancel(&ThreadKey::new(OWNER, thread), run)).await, Some(Ok(true))) {
            self.stops.lock().unwrap().insert(run.into(), Instant::now());
        }
    }

    async fn use_view(&self, thread: &str) {
        let Worker { process, agent } = self.worker();
        let record = async {
            let reader = agent.store.reader(&ThreadKey::new(OWNER, thread)).await.ok()?;
            let thread = reader.stored().await.ok().filter(|thread| thread.turn() > 0)?;
            let call = ViewCall {
                id: id::mint("view"),
                turn: thread.turn(),
                target: ToolId { toolset: "sim".into(), tool: "take".into() },
                arguments: "{}".into(),
                consent: Consent::NotNeeded,
                status: Status::Ok,
                result: String::new(),
                received: Default::default(),
                duration_ms: 0,
            };
            reader.append_view_call(thread.entries, Arc::new(call.clone())).await.ok()?;
            Some(call.id)
        };
        let stored = process.serve(record).await.flatten();
        self.view_calls.lock().unwrap().extend(stored);
    }

    pub async fn delete(&self, thread: &str) -> bool {
        let Worker { process, agent } = self.worker();
        let deleted = process.serve(agent.store.delete(&ThreadKey::new(OWNER, thread))).await;
        let late = if self.world.held_up.load(Ordering::Relaxed) { SETTLE } else { Duration::ZERO };
        let mut until = self.deleting_until.lock().unwrap();
        *until = (*until).max(Some(Instant::now() + late));
        matches!(deleted, Some(Ok(())))
    }
}
