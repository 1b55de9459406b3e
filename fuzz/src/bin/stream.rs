//! The properties are beside the parser.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| longarm::fuzzing::stream(input));
