//! Reading the audit log from its end, so that the latest calls cost little however long it is.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::ControlFlow;

use memchr::memmem::Finder;

use super::{Audit, AuditEntry, ROTATED_FILES};
use crate::config::store;

const BLOCK_SIZE: u64 = 256 * 1024;

impl Audit {
    /// Gives `visit` each line that holds `needle`, last written first, until it breaks. So a
    /// call's outcome comes before its start. A torn line is passed over.
    pub fn visit_backwards(
        &self,
        needle: &str,
        mut visit: impl FnMut(AuditEntry) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let finder = Finder::new(needle);
        let mut visit_line = |line: &[u8]| match finder.find(line).map(|_| store::decode(line)) {
            Some(Ok(entry)) => visit(entry),
            Some(Err(_)) | None => ControlFlow::Continue(()),
        };
        for age in 0..=ROTATED_FILES {
            if let Some(file) = store::unless_missing(File::open(self.rotated(age)))?
                && visit_lines_backwards(file, &mut visit_line)?.is_break()
            {
                break;
            }
        }
        Ok(())
    }
}

fn visit_lines_backwards(
    mut file: File,
    visit: &mut dyn FnMut(&[u8]) -> ControlFlow<()>,
) -> io::Result<ControlFlow<()>> {
    let mut unread = file.metadata()?.len();
    // The end of a line whose start is not yet read.
    let mut partial_line = Vec::new();
    while unread > 0 {
        let size = unread.min(BLOCK_SIZE);
        unread -= size;
        let mut block = vec![0; size as usize];
        file.seek(SeekFrom::Start(unread))?;
        file.read_exact(&mut block)?;
        block.append(&mut partial_line);

        let mut end = block.len();
        for line_break in memchr::memrchr_iter(b'\n', &block) {
            if visit(&block[line_break + 1..end]).is_break() {
                return Ok(ControlFlow::Break(()));
            }
            end = line_break;
        }
        block.truncate(end);
        partial_line = block;
    }
    Ok(visit(&partial_line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_straddle_blocks_come_whole_and_last_first() {
        let lines = [
            "first".to_owned(),
            "x".repeat(2 * BLOCK_SIZE as usize),
            "last".to_owned(),
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), lines.join("\n")).unwrap();
        let mut read = Vec::new();
        let mut collect = |line: &[u8]| {
            read.insert(0, String::from_utf8(line.to_vec()).unwrap());
            ControlFlow::Continue(())
        };
        let flow = visit_lines_backwards(file.reopen().unwrap(), &mut collect).unwrap();
        assert!(flow.is_continue());
        assert_eq!(read, lines);
    }
}
