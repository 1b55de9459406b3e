//! Which key gives a character. enigo would press A for any that the layout in use lacks, as in Command-C under Russian.
//!
//! macOS ends a process that reads the layout off its main thread, so a child process reads it.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::Stdio;
use std::ptr::NonNull;
use std::time::Duration;

use anyhow::Context;
use objc2_core_foundation::{CFData, CFRetained, CFString, CFType};
use tokio::process::Command;

use super::Screen;
use crate::config::owner_environment;
use crate::desktop::keys::Key;
use crate::failure::{Result, failure};
use crate::{process, text};

/// For each character, its key's code and whether it needs Shift.
pub type Layout = BTreeMap<char, (u16, bool)>;

const PATIENCE: Duration = Duration::from_secs(3);
const FUNCTION_KEYS: [u16; 20] = [
    122, 120, 99, 118, 96, 97, 98, 100, 101, 109, 103, 111, 105, 107, 113, 106, 64, 79, 80, 90,
];
const HELP_KEY: u16 = 114;
/// The main block, without the number pad.
const CHARACTER_KEYS: std::ops::Range<u16> = 0..51;

#[link(name = "Carbon", kind = "framework")]
unsafe extern "C" {
    static kTISPropertyUnicodeKeyLayoutData: &'static CFString;
    fn TISCopyCurrentASCIICapableKeyboardLayoutInputSource() -> Option<NonNull<CFType>>;
    fn TISGetInputSourceProperty<'a>(source: &'a CFType, property: &CFString)
    -> Option<&'a CFData>;
    fn LMGetKbdType() -> u8;
    fn UCKeyTranslate(
        layout: *const u8,
        code: u16,
        action: u16,
        modifiers: u32,
        keyboard: u32,
        options: u32,
        dead_keys: &mut u32,
        room: usize,
        length: &mut usize,
        text: *mut u16,
    ) -> i32;
}

impl Screen {
    /// The key's code, and whether it needs Shift.
    pub fn key_code(&self, key: Key) -> Result<Option<(u16, bool)>> {
        Ok(match key {
            Key::Insert => Some((HELP_KEY, false)),
            Key::Function(number) => FUNCTION_KEYS
                .get(usize::from(number) - 1)
                .map(|code| (*code, false)),
            Key::Character(character) => self.layout()?.get(&character).copied(),
            _ => None,
        })
    }

    /// Read once for a job, so that the key which went down is the one that comes up.
    fn layout(&self) -> Result<&Layout> {
        let layout = self
            .layout
            .get_or_init(|| tokio::runtime::Handle::current().block_on(ask_helper()));
        layout.as_ref().map_err(|error| {
            let cause = text::one_line(&error.to_string());
            failure!(Unavailable, "cannot read the keyboard's layout ({cause}). Try again, or use the program's menus.")
        })
    }
}

async fn ask_helper() -> io::Result<Layout> {
    let mut command = Command::new(process::own_program()?);
    command
        .arg("print-layout")
        .env_clear()
        .envs(owner_environment());
    let output = process::run_helper(&mut command, Stdio::null(), PATIENCE, text::MIB).await?;
    if !output.success {
        return Err(io::Error::other(output.stderr));
    }
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// `longarm print-layout`: as JSON, the layout that macOS itself uses for shortcuts.
pub fn print_layout() -> anyhow::Result<()> {
    // SAFETY: takes no arguments, and a hidden command runs on the main thread.
    let source = unsafe { TISCopyCurrentASCIICapableKeyboardLayoutInputSource() }
        .context("macOS names no layout")?;
    // SAFETY: the source is this function's to release.
    let source = unsafe { CFRetained::from_raw(source) };
    // SAFETY: this property is data, which lives as long as the source does.
    let table = unsafe { TISGetInputSourceProperty(&source, kTISPropertyUnicodeKeyLayoutData) };
    let table = table.context("the layout has no table of keys")?;
    let mut layout = Layout::new();
    for is_shifted in [false, true] {
        for code in CHARACTER_KEYS {
            if let Some(character) = translate(table, code, is_shifted) {
                layout.entry(character).or_insert((code, is_shifted));
            }
        }
    }
    Ok(writeln!(
        io::stdout(),
        "{}",
        serde_json::to_string(&layout)?
    )?)
}

fn translate(table: &CFData, code: u16, is_shifted: bool) -> Option<char> {
    const KEY_DOWN: u16 = 0;
    const SHIFT: u32 = 2;
    const NO_DEAD_KEYS: u32 = 1;
    let modifiers = if is_shifted { SHIFT } else { 0 };
    let mut units = [0_u16; 4];
    let mut length = 0;
    // SAFETY: the table is a layout's, and the buffer is as large as the call is told.
    unsafe {
        let keyboard = LMGetKbdType().into();
        UCKeyTranslate(
            table.byte_ptr(),
            code,
            KEY_DOWN,
            modifiers,
            keyboard,
            NO_DEAD_KEYS,
            &mut 0,
            units.len(),
            &mut length,
            units.as_mut_ptr(),
        )
    };
    char::from_u32(units[0].into()).filter(|_| length == 1)
}
