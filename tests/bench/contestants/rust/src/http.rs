//! The server of http/http.h on Tokio's current-thread runtime, with a task for each connection. It
//! sets no timeouts.

use std::io::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Builder;

const REPLY: &[u8] =
    b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 5\r\n\r\npong\n";
const REQUEST_END: &[u8] = b"\r\n\r\n";
const RECEIVE_SIZE: usize = 4096;

/// That of http.c. `matched` is how much of a request's end has arrived.
fn count_requests(matched: &mut usize, bytes: &[u8]) -> usize {
    let mut requests = 0;
    for &byte in bytes {
        *matched = if byte == REQUEST_END[*matched] {
            *matched + 1
        } else {
            usize::from(byte == REQUEST_END[0])
        };
        if *matched == REQUEST_END.len() {
            *matched = 0;
            requests += 1;
        }
    }
    requests
}

async fn converse(mut stream: TcpStream) -> Result<()> {
    let mut bytes = [0; RECEIVE_SIZE];
    let mut matched = 0;

    stream.set_nodelay(true)?;
    loop {
        let len = stream.read(&mut bytes).await?;
        if len == 0 {
            return Ok(());
        }
        for _ in 0..count_requests(&mut matched, &bytes[..len]) {
            stream.write_all(REPLY).await?;
        }
    }
}

async fn accept_all() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;

    println!("listening on {}", listener.local_addr()?);
    loop {
        let (stream, _) = listener.accept().await?;
        tokio::spawn(converse(stream));
    }
}

pub extern "C" fn run() {
    Builder::new_current_thread()
        .enable_io()
        .build()
        .expect("cannot start the runtime")
        .block_on(accept_all())
        .expect("cannot serve");
}
