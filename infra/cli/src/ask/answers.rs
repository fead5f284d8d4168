//! Putting a run's interrupts to the user at the terminal.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::signal::ctrl_c;
use tokio::sync::oneshot;

use super::printer::field;

/// A Ctrl-C reaches the runtime a moment later than a line that is typed after it.
const SIGNAL_DELAY: Duration = Duration::from_millis(20);

/// The `resume` for all of them. Nothing if one cannot be answered here, or the user presses Ctrl-C or Ctrl-D.
pub async fn ask_user(interrupts: Vec<Value>) -> Option<Vec<Value>> {
    let asking = async {
        let (sender, answers) = oneshot::channel();
        // A read of the terminal cannot be called off, so it has a thread that the command's exit does not wait for.
        std::thread::spawn(move || sender.send(interrupts.iter().map(answer).collect()));
        let answers = answers.await.ok()?;
        tokio::time::sleep(SIGNAL_DELAY).await;
        answers
    };
    // In this order, Ctrl-C is listened for before any question is shown.
    tokio::select! {
        biased;
        _ = ctrl_c() => {
            eprintln!();
            None
        }
        answers = asking => answers,
    }
}

/// Asks for an approval or a single choice. A form needs the page.
fn answer(interrupt: &Value) -> Option<Value> {
    let read = |prompt: &str| {
        // What was typed before the question was shown is no answer to it.
        #[cfg(unix)]
        let _ = nix::sys::termios::tcflush(std::io::stdin(), nix::sys::termios::FlushArg::TCIFLUSH);
        eprint!("{} {prompt} ", field(interrupt, "message"));
        std::io::stdin().lines().next()?.ok().map(|line| line.trim().to_lowercase())
    };
    let payload = if interrupt["reason"] == "tool_call" {
        eprintln!("  with {}", field(&interrupt["metadata"], "argumentsText"));
        match &*read("[y/N], or t for this thread, a for always:")? {
            "y" | "yes" => json!({"approved": true}),
            "t" | "thread" => json!({"approved": true, "remember": "thread"}),
            "a" | "always" => json!({"approved": true, "remember": "always"}),
            _ => json!({"approved": false}),
        }
    } else {
        let options = interrupt["responseSchema"]["properties"]["choice"]["oneOf"].as_array()?;
        (1..).zip(options).for_each(|(number, option)| eprintln!("  {number}. {}", field(option, "title")));
        json!({"choice": options.get(read("[number]")?.parse::<usize>().ok()?.checked_sub(1)?)?["const"]})
    };
    Some(json!({"interruptId": interrupt["id"], "status": "resolved", "payload": payload}))
}
