//! The least that a server can do for a token: it sleeps until the model's bytes come, and passes them on unread.
//! Like Waybill, it writes at most every 50 ms.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::{Duration, Instant};

const MERGE_WINDOW: Duration = Duration::from_millis(50);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let listener = TcpListener::bind(format!("127.0.0.1:{}", std::env::var("PORT")?))?;
    let model = std::env::var("MODEL_ADDRESS")?;
    for client in listener.incoming() {
        if let Err(error) = relay(&client?, &TcpStream::connect(&model)?) {
            eprintln!("{error}");
        }
    }
    Ok(())
}

/// One request, which ends when the model closes its connection.
fn relay(mut client: &TcpStream, mut model: &TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    std::thread::scope(|scope| {
        scope.spawn(move || io::copy(&mut client, &mut model).and_then(|_| model.shutdown(Shutdown::Write)));
        let (mut buffer, mut held, mut sent) = ([0; 4096], Vec::new(), Instant::now());
        while let length @ 1.. = model.read(&mut buffer)? {
            held.extend_from_slice(&buffer[..length]);
            if sent.elapsed() >= MERGE_WINDOW {
                client.write_all(&held)?;
                held.clear();
                sent = Instant::now();
            }
        }
        client.write_all(&held)?;
        client.shutdown(Shutdown::Write)
    })
}
