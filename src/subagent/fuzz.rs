//! ChatGPT's answer stream. What is decoded does not depend on how it is split, which the first byte says.

use super::stream::Decoder;

pub fn fuzz_stream(input: &[u8]) {
    let Some((&first, stream)) = input.split_first() else {
        return;
    };
    let [whole, split] = [usize::MAX, usize::from(first % 16) + 1].map(|size| {
        let mut decoder = Decoder::default();
        stream.chunks(size).for_each(|chunk| decoder.feed(chunk));
        let facts = (
            decoder.answer(),
            decoder.conversation.clone(),
            decoder.fault.clone(),
            decoder.progress,
        );
        decoder.resume(u64::from(first / 16));
        decoder.feed(stream);
        (facts, decoder.answer())
    });
    assert_eq!(whole, split);
}
