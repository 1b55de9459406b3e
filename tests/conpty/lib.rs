//! A `conpty.dll` for Wine, as awkward as the ConPTY that Windows 11 ships.
//!
//! Wine's pseudo-console passes each write on at once. The real one sends a picture of what has
//! changed, at most every 8 ms, so text that is overwritten sooner is never seen. Put beside
//! `longarm.exe`, this does the same.

#![cfg(windows)]

mod frames;
mod windows;
