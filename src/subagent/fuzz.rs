//! Fuzzing the decoder of ChatGPT's answer stream.

use super::stream::Decoder;

/// What is known after a stream, and after the same stream has been resumed.
#[derive(Debug, PartialEq)]
struct Decoded {
    answer: Option<String>,
    conversation: Option<String>,
    fault: Option<String>,
    progress: u64,
    resumed_answer: Option<String>,
}

/// What is decoded must not depend on how the stream is split. The first byte gives the size of
/// the chunks, and the offset to resume from.
pub fn fuzz_stream(input: &[u8]) {
    let Some((&first, stream)) = input.split_first() else {
        return;
    };
    let chunk_size = usize::from(first % 16) + 1;
    let offset = u64::from(first / 16);
    let whole = decode(stream, usize::MAX, offset);
    assert_eq!(whole, decode(stream, chunk_size, offset));
}

fn decode(stream: &[u8], chunk_size: usize, offset: u64) -> Decoded {
    let mut decoder = Decoder::default();
    for chunk in stream.chunks(chunk_size) {
        decoder.feed(chunk);
    }
    let mut decoded = Decoded {
        answer: decoder.answer(),
        conversation: decoder.conversation.clone(),
        fault: decoder.fault.clone(),
        progress: decoder.progress,
        resumed_answer: None,
    };
    decoder.resume(offset);
    decoder.feed(stream);
    decoded.resumed_answer = decoder.answer();
    decoded
}
