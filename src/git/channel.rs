//! The FIFOs between git in a sandbox and the server.
//!
//! A caller holds a lock from its request to its answer, so callers take turns, and a new request
//! means that the last caller is gone. Each message is a line of JSON with the caller's random
//! number, after an empty line that ends whatever a killed caller left.

use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::path::Path;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::platform;
use super::request::{Output, Request};
use crate::blocking::may_block;
use crate::failure::{Result, failure};
use crate::text::MIB;

const REQUESTS: &str = "git-requests";
const ANSWERS: &str = "git-answers";
const LOCK: &str = "git-lock";
/// The files in a scratch folder that the sandbox must let a command write.
pub const FIFOS: [&str; 2] = [REQUESTS, ANSWERS];
/// The folder in a scratch folder that goes first on PATH. `shim.sh` knows this name and the next.
pub const SHIM_FOLDER: &str = "git-bin";
pub const SIGNER: &str = "longarm-signer";
const REQUEST_LIMIT: u64 = 16 * MIB;

/// Carries out one command's requests. Once the token is set, a request must not begin.
pub type Handler =
    Arc<dyn Fn(Request, CancellationToken) -> BoxFuture<'static, Result<Output>> + Send + Sync>;

/// An answer, or the failure's text.
type Answer = std::result::Result<Output, String>;

/// The server's end of one shell's FIFOs.
pub struct Channel {
    requests: File,
    answers: File,
}

impl Channel {
    /// Makes the FIFOs and the scripts in `scratch`. The other two paths are that folder and
    /// Longarm's program as the sandbox shows them.
    pub fn create(
        scratch: &Path,
        scratch_inside: &Path,
        program_inside: &Path,
    ) -> io::Result<Self> {
        super::signing::note_first_shell();
        let start = format!(
            "#!/bin/sh\nlongarm_program={}\nlongarm_scratch={}\n",
            quoted(program_inside),
            quoted(scratch_inside)
        );
        let sign = r#"exec "$longarm_program" git --scratch "$longarm_scratch" --sign -- "$@""#;
        let folder = scratch.join(SHIM_FOLDER);
        fs::create_dir(&folder)?;
        let shim = include_str!("shim.sh");
        platform::write_script(&folder.join("git"), &format!("{start}{shim}"))?;
        platform::write_script(&folder.join(SIGNER), &format!("{start}{sign}\n"))?;
        fs::write(scratch.join(LOCK), "")?;
        Ok(Self {
            requests: platform::make_fifo(&scratch.join(REQUESTS))?,
            answers: platform::make_fifo(&scratch.join(ANSWERS))?,
        })
    }
}

/// Answers requests until this future is dropped. `access` gives the handler of the command that is
/// running, and the token that is set when it is stopped or ends.
pub async fn serve(channel: Channel, access: impl Fn() -> Option<(Handler, CancellationToken)>) {
    if let Err(error) = answer_requests(channel, access).await {
        tracing::warn!("a shell's git can no longer reach the server: {error}");
    }
}

async fn answer_requests(
    channel: Channel,
    access: impl Fn() -> Option<(Handler, CancellationToken)>,
) -> io::Result<()> {
    let (requests, answers) = platform::async_ends(channel.requests, channel.answers)?;
    let mut requests = BufReader::new(requests);
    let answers = Arc::new(Mutex::new(answers));
    let mut last_caller = Vec::new();
    loop {
        let mut line = Vec::new();
        let mut limited = (&mut requests).take(REQUEST_LIMIT);
        if limited.read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        last_caller.clear();
        let Ok((number, request)) = serde_json::from_slice::<(u64, Request)>(&line) else {
            continue;
        };
        let gone = CancellationToken::new();
        last_caller.push(gone.clone().drop_guard());
        let work = access().map(|(handler, stopped)| {
            let cancelled = stopped.child_token();
            last_caller.push(cancelled.clone().drop_guard());
            handler(request, cancelled)
        });
        let answers = answers.clone();
        // Work that has begun is finished, even if nobody waits for it.
        tokio::spawn(async move {
            let outcome = match work {
                Some(work) => may_block(work).await,
                None => Err(failure!(
                    Unavailable,
                    "the command that started this git has ended. Run it in the foreground, or \
                     with background=true."
                )),
            };
            let answer: Answer = outcome.map_err(|failure| failure.to_string());
            let send = async {
                let message = encode(number, &answer)?;
                answers.lock().await.write_all(&message).await
            };
            if let Some(Err(error)) = gone.run_until_cancelled(send).await {
                tracing::debug!("cannot answer a shell's git: {error}");
            }
        });
    }
}

/// Sends a request from inside the sandbox, and waits for its answer.
pub fn send(scratch: &Path, request: &Request) -> Answer {
    exchange(scratch, request)
        .unwrap_or_else(|error| Err(format!("git cannot reach Longarm's server: {error}.")))
}

fn exchange(scratch: &Path, request: &Request) -> io::Result<Answer> {
    let number = getrandom::u64().unwrap_or_default();
    let message = encode(number, request)?;
    if message.len() as u64 > REQUEST_LIMIT {
        return Err(io::Error::other("the request is too large"));
    }
    let turn = File::open(scratch.join(LOCK))?;
    turn.lock()?;
    let (answers, mut requests) =
        platform::open_fifos(&scratch.join(ANSWERS), &scratch.join(REQUESTS))?;
    requests.write_all(&message)?;
    for line in io::BufReader::new(answers).split(b'\n') {
        if let Ok((answered, answer)) = serde_json::from_slice::<(u64, Answer)>(&line?)
            && answered == number
        {
            return Ok(answer);
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

fn encode(number: u64, message: &impl Serialize) -> io::Result<Vec<u8>> {
    let json = serde_json::to_string(&(number, message))?;
    Ok(format!("\n{json}\n").into_bytes())
}

/// A path as one word of a shell script.
pub fn quoted(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use futures_util::FutureExt;

    use super::super::request::ConfigRequest;
    use super::*;

    #[tokio::test]
    async fn each_caller_gets_its_own_answer_after_one_was_killed() {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path();
        let channel = Channel::create(path, path, path).unwrap();
        fs::write(path.join(REQUESTS), "[1,{\"kind\":").unwrap();
        fs::write(path.join(ANSWERS), "\n[2,{\"Err\":\"stale\"}]\n[3,").unwrap();
        let echo: Handler = Arc::new(|request: Request, _: CancellationToken| {
            let Request::Configure(request) = request else {
                panic!("no other kind is sent");
            };
            let output = Output {
                stdout: request.common_folder.display().to_string(),
                ..Output::default()
            };
            std::future::ready(Ok(output)).boxed()
        });
        tokio::spawn(serve(channel, move || {
            Some((echo.clone(), CancellationToken::new()))
        }));

        let callers = ["a", "b", "c"].map(|letter| {
            let path = path.to_owned();
            // More than a pipe holds.
            let text = letter.repeat(100_000);
            let request = Request::Configure(ConfigRequest {
                common_folder: text.clone().into(),
                changes: Vec::new(),
            });
            tokio::task::spawn_blocking(move || send(&path, &request).unwrap().stdout == text)
        });
        for caller in callers {
            assert!(caller.await.unwrap());
        }
    }
}
