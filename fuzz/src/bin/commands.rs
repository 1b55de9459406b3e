//! The properties are beside the parser.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| longarm::fuzzing::commands(input));
