//! `longarm audit`. It reads the log's files, and needs no server.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::time::Duration;

use anyhow::{Context, Result};

use super::{print, print_json};
use crate::config::Home;
use crate::gate::audit::{Audit, Entry, parse_lines};

const FOLLOW_PAUSE: Duration = Duration::from_millis(200);

pub async fn show(home: &Home, json: bool, follow: bool) -> Result<()> {
    let audit = Audit::new(&home.state, Vec::new());
    let show = |entry: Entry| if json { print_json(&entry) } else { print(&entry.readable("%Y-%m-%d %H:%M:%S")) };
    let mut file = File::open(&audit.file).ok();
    if let Some(file) = &mut file {
        file.seek(SeekFrom::End(0))?;
    }
    audit.history().with_context(|| format!("cannot read {}", audit.file.display()))?.into_iter().try_for_each(show)?;
    if !follow {
        return Ok(());
    }
    let mut unread = Vec::new();
    loop {
        tokio::time::sleep(FOLLOW_PAUSE).await;
        if let Some(file) = &mut file {
            file.read_to_end(&mut unread)?;
        }
        let whole_lines = memchr::memrchr(b'\n', &unread).map_or(0, |end| end + 1);
        parse_lines(unread.drain(..whole_lines).as_slice()).try_for_each(show)?;
        // A log that is shorter than what has been read is a new one.
        let position = file.as_mut().map_or(Ok(u64::MAX), Seek::stream_position)?;
        if std::fs::metadata(&audit.file).is_ok_and(|current| current.len() < position) {
            file = File::open(&audit.file).ok();
        }
    }
}
