//! The `waybill` command.

mod ask;
mod client;
mod dev;
mod doctor;
mod dotenv;
mod host;
mod listen;
mod local;
mod serve;
mod stores;
mod upload;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tokio::runtime::Builder;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;
use url::Url;

const EXAMPLE: &str = "Example:\n  PROVIDER_MODEL=ollama:qwen3 MCP_URL=http://127.0.0.1:8000/mcp waybill dev";

/// A serverless agent backend and web chat.
///
/// Settings come from the environment and from .env, mcp.json and models.json in the current folder.
/// With none, `waybill dev` runs the model `echo` over five example toolsets.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the chat and the API on this machine, with no account, key or Docker
    Dev {
        /// The port on 127.0.0.1; 0 picks a free one
        #[arg(long, default_value_t = 8765)]
        port: u16,
        /// Where threads and values are kept
        #[arg(long, default_value = ".waybill")]
        data_dir: PathBuf,
        /// Serve each route from its real function binary, under `cargo lambda watch` (in a checkout)
        #[arg(long)]
        lambda: bool,
    },
    /// Run the chat and the API for a team, who sign in at an OIDC issuer
    Serve(serve::Options),
    /// Check the local settings, model and servers, or a running deployment, and say what to fix
    Doctor {
        /// A deployment's URL. With an access token in WAYBILL_TOKEN, runs are checked too
        #[arg(value_parser = client::web_url)]
        url: Option<Url>,
    },
    /// Ask one question, and stream the answer with its tool calls and receipts
    Ask(ask::Options),
    /// Serve only the embedded DynamoDB and S3, and print the environment that reaches them
    Stores {
        /// The port on 127.0.0.1; 0 picks a free one
        #[arg(long, default_value_t = 0)]
        port: u16,
        /// Where threads and values are kept
        #[arg(long, default_value = ".waybill")]
        data_dir: PathBuf,
    },
}

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    if arguments.next().as_deref() == Some(waybill_compute::Program::WORKER) {
        return waybill_engines::worker::main(arguments);
    }
    let loaded = dotenv::load();
    let settings = format!("{EXAMPLE}\n\nSettings:\n  {}", waybill_settings::NAMES.join("\n  "));
    let matches = Cli::command().after_help(EXAMPLE).after_long_help(settings).get_matches();
    let command = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command;
    let level = if matches!(command, Command::Doctor { .. }) { LevelFilter::OFF } else { LevelFilter::INFO };
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    tracing_subscriber::registry().with(lines).with(waybill_api::lambda::log_filter(level)).init();
    loaded.and_then(|()| run(command)).unwrap_or_else(|error| {
        if !ask::is_output_closed(&error) {
            eprintln!("error: {error:#}");
        }
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    let runtime = match command {
        Command::Serve(_) => Builder::new_multi_thread().max_blocking_threads(32).enable_all().build()?,
        _ => Builder::new_current_thread().max_blocking_threads(4).enable_all().build()?,
    };
    let done = runtime.block_on(async {
        match command {
            Command::Dev { port, data_dir, lambda } => {
                dev::run(port, &data_dir, lambda).await.map(|()| ExitCode::SUCCESS)
            }
            Command::Serve(options) => serve::run(options).await.map(|()| ExitCode::SUCCESS),
            Command::Stores { port, data_dir } => stores::run(port, &data_dir).await.map(|()| ExitCode::SUCCESS),
            Command::Doctor { url } => Ok(doctor::run(url).await),
            Command::Ask(options) => ask::run(options).await,
        }
    });
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    done
}
