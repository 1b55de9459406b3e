//! Which key gives a character. enigo would press A for any that the layout in use lacks, as in
//! Command-C under Russian.
//!
//! macOS ends a process that reads the layout off its main thread, so a child process reads it.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::Stdio;
use std::ptr::NonNull;
use std::time::Duration;

use anyhow::Context;
use objc2_core_foundation::{CFData, CFRetained, CFString, CFType};
use tokio::process::Command;

use crate::config::owner_environment;
use crate::desktop::portable::KeyCode;
use crate::failure::{Result, fail};
use crate::{process, text};

/// What the child process prints: for each character, its key's code and whether it needs Shift.
type KeyTable = BTreeMap<char, (u16, bool)>;

const TIMEOUT: Duration = Duration::from_secs(3);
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
        capacity: usize,
        length: &mut usize,
        text: *mut u16,
    ) -> i32;
}

/// The keyboard's layout. It is read when first needed and kept for the job, so that the key which
/// went down is the one that comes up.
#[derive(Default)]
pub struct Layout(OnceCell<io::Result<KeyTable>>);

impl Layout {
    pub fn key_for(&self, character: char) -> Result<Option<KeyCode>> {
        let read = || tokio::runtime::Handle::current().block_on(read_in_child());
        match self.0.get_or_init(read) {
            Ok(keys) => {
                let key = keys.get(&character);
                Ok(key.map(|&(code, is_shifted)| KeyCode { code, is_shifted }))
            }
            Err(error) => fail!(
                Unavailable,
                "cannot read the keyboard's layout ({}). Try again, or use the program's menus.",
                text::one_line(&error.to_string())
            ),
        }
    }
}

async fn read_in_child() -> io::Result<KeyTable> {
    let mut command = Command::new(process::own_program()?);
    command
        .arg("print-layout")
        .env_clear()
        .envs(owner_environment());
    let output = process::run_helper(&mut command, Stdio::null(), TIMEOUT, text::MIB).await?;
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
    let mut keys = KeyTable::new();
    for is_shifted in [false, true] {
        for code in CHARACTER_KEYS {
            if let Some(character) = translate(table, code, is_shifted) {
                keys.entry(character).or_insert((code, is_shifted));
            }
        }
    }
    writeln!(io::stdout(), "{}", serde_json::to_string(&keys)?)?;
    Ok(())
}

/// The character that a key gives, if it gives exactly one.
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
    if length != 1 {
        return None;
    }
    char::from_u32(units[0].into())
}
