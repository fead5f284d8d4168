//! `waybill ask`: one turn from the terminal.

mod answers;
mod printer;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use backon::{ConstantBuilder, Retryable};
use futures::StreamExt;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::signal::ctrl_c;
use tokio::time::sleep;
use url::Url;
use waybill_conversation::{id, text};

use crate::client::{Client, printable};
pub use printer::is_output_closed;
use printer::{Printer, field};

/// A run outlives its stream, so after one has broken it is attached to, in so many attempts.
const ATTEMPTS: usize = 60;
const PAUSE: Duration = Duration::from_millis(500);
/// The exit status when the thread waits for an answer that could not be given here.
const WAITING: u8 = 3;

#[derive(clap::Args)]
#[command(
    after_help = "The answer goes to standard output; calls, receipts and the thread's id go to standard error.\n\
                        Where users sign in, it needs a token in WAYBILL_TOKEN."
)]
pub struct Options {
    /// What to ask
    #[arg(required = true)]
    question: Vec<String>,
    /// Attach this file; can be repeated
    #[arg(long, value_name = "PATH")]
    file: Vec<PathBuf>,
    /// The name of the model to ask, from models.json
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Continue this thread
    #[arg(long)]
    thread: Option<String>,
    /// Where Waybill runs
    #[arg(long, env = "WAYBILL_URL", default_value = "http://127.0.0.1:8765", value_parser = crate::client::web_url)]
    url: Url,
    /// Print the raw AG-UI events, one a line
    #[arg(long)]
    json: bool,
}

pub async fn run(options: Options) -> Result<ExitCode> {
    let question = options.question.join(" ");
    anyhow::ensure!(!text::is_blank(&question), "The question is empty.");
    let client = Client::new(options.url)?;
    let stored = match &options.thread {
        Some(thread) => last_turn(&client, thread).await?,
        None => Value::Null,
    };
    if let Some(thread) = options.thread.as_ref().filter(|_| !interrupts_of(&stored).is_empty()) {
        eprintln!("The question was not asked, since the thread waits for an answer.");
        return Ok(waiting(interrupts_of(&stored), &client.page(thread)));
    }
    // With it, a run does not close with the whole thread. A program that reads the events may want that snapshot.
    let mut last_message = (!options.json).then(|| last_message_id(&stored));
    let thread = options.thread.unwrap_or_else(|| id::mint("thread"));
    let mut parts = vec![json!({"type": "text", "text": question})];
    for path in &options.file {
        parts.push(crate::upload::upload(&client, &thread, path).await?);
    }
    let content = if options.file.is_empty() { json!(question) } else { json!(parts) };
    let mut input =
        json!({"threadId": thread, "messages": [{"id": id::mint("msg"), "role": "user", "content": content}]});
    let mut printer = Printer::new(client.page(&thread), options.json);
    loop {
        input["runId"] = json!(id::mint("run"));
        input["forwardedProps"] = json!({"waybill": {"model": options.model, "toolsets": stored["toolsets"]}});
        if let Some(id) = last_message.take() {
            input["forwardedProps"]["waybill"]["lastMessageId"] = id;
        }
        let last = follow(&client, &thread, &input, &mut printer).await?;
        let interrupts = interrupts_of(&last["outcome"]);
        let can_ask = !options.json && std::io::stdin().is_terminal();
        if can_ask
            && !interrupts.is_empty()
            && let Some(resume) = answers::ask_user(interrupts.to_vec()).await
        {
            let now = last_turn(&client, &thread).await?;
            anyhow::ensure!(
                interrupts_of(&now).iter().any(|open| open["id"] == interrupts[0]["id"]),
                "Your answer was not used: meanwhile this was answered elsewhere, or the thread was changed. See {}",
                client.page(&thread)
            );
            last_message = Some(last_message_id(&now));
            input = json!({"threadId": thread, "messages": [], "resume": resume});
            continue;
        }
        if !options.json {
            eprintln!("thread: {}", printable(&thread));
        }
        match (last["type"].as_str(), last["outcome"]["type"].as_str()) {
            (Some("RUN_ERROR"), _) => bail!("{} ({})", field(&last, "message"), field(&last, "code")),
            (_, Some("cancelled")) => bail!("The run was stopped."),
            (_, Some("interrupt")) => return Ok(waiting(interrupts, &client.page(&thread))),
            _ => return Ok(ExitCode::SUCCESS),
        }
    }
}

/// Of a thread, or of a run's outcome.
fn interrupts_of(holder: &Value) -> &[Value] {
    holder["interrupts"].as_array().map_or(&[], Vec::as_slice)
}

fn waiting(interrupts: &[Value], page: &Url) -> ExitCode {
    for interrupt in interrupts {
        eprintln!("waiting: {} Answer it at {page}", field(interrupt, "message"));
    }
    ExitCode::from(WAITING)
}

/// The thread with only its last turn, or null if there is none.
async fn last_turn(client: &Client, thread: &str) -> Result<Value> {
    let response = client.send(client.api(Method::GET, &["threads", thread]).query(&[("turns", 1)])).await?;
    if response.status() == StatusCode::NOT_FOUND {
        return Ok(Value::Null);
    }
    Ok(Client::success(response).await?.json().await?)
}

fn last_message_id(thread: &Value) -> Value {
    let counts = |message: &&Value| {
        message["subagentRunId"].is_null() && matches!(message["role"].as_str(), Some("user" | "assistant" | "tool"))
    };
    thread["messages"].as_array().into_iter().flatten().rfind(counts).map_or(Value::Null, |last| last["id"].clone())
}

/// Prints a run, and gives its terminal event. Ctrl-C or a closed output stops the run, which closing the
/// connection would not.
async fn follow(client: &Client, thread: &str, input: &Value, printer: &mut Printer) -> Result<Value> {
    let run = &input["runId"];
    let attach = || client.events(client.api(Method::GET, &["threads", thread, "events"]));
    let stop = || client.json(client.api(Method::POST, &["threads", thread, "cancel"]).json(&json!({"runId": run})));
    let mut printing = pin!(async {
        let mut events = client.events(client.api(Method::POST, &["runs"]).json(input)).await?;
        loop {
            if let Some(last) = printer.print_run(events, run).await? {
                return Ok(last);
            }
            sleep(PAUSE).await;
            let patience = ConstantBuilder::new().with_delay(PAUSE).with_max_times(ATTEMPTS);
            let lost = || format!("The stream broke off, and the run may go on. See {}", client.page(thread));
            events = attach.retry(patience).await.with_context(lost)?;
        }
    });
    let printed = tokio::select! { last = &mut printing => Some(last), _ = ctrl_c() => None };
    let ending = async {
        match printed {
            Some(Err(error)) if is_output_closed(&error) => {
                stop().await?;
                // The thread is free for the next command once the run's stream has ended.
                attach().await?.count().await;
                Err(error)
            }
            Some(last) => last,
            None => {
                stop().await?;
                printing.await
            }
        }
    };
    tokio::select! { last = ending => last, _ = ctrl_c() => bail!("Interrupted.") }
}
