//! Cutting Chrome's reply with an accessibility tree into smaller replies while it arrives.
//!
//! That reply is some fifty times the size of its page, and Chrome has no way to give it in parts.
//! Each part is a well-formed reply, marked `partial`, and what remains at the end is the last.
//! A reply in any other form is left whole.

use memchr::memmem;

const PART_SIZE: usize = 128 * 1024;
const BEFORE_ID: &[u8] = br#"{"id":"#;
const AFTER_ID: &[u8] = br#","result":{"nodes":["#;
/// This cannot be inside a string, where its quotes would be escaped.
const NEXT_NODE: &[u8] = br#",{"nodeId":"#;
const END_OF_PART: &[u8] = br#"]},"partial":true}"#;

/// Takes the complete nodes out of an unfinished `message`, once there are enough of them.
pub fn take_part(message: &mut Vec<u8>) -> Option<Vec<u8>> {
    if message.len() < PART_SIZE {
        return None;
    }
    let first_node = first_node(message)?;
    let comma = memmem::rfind(message, NEXT_NODE)?;
    let part = [&message[..comma], END_OF_PART].concat();
    message.drain(first_node..=comma);
    Some(part)
}

/// Where the nodes start, if `message` is a reply with an accessibility tree.
fn first_node(message: &[u8]) -> Option<usize> {
    let id = message.strip_prefix(BEFORE_ID)?;
    let digits = id.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let nodes = id[digits..].strip_prefix(AFTER_ID)?;
    Some(message.len() - nodes.len())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_parts_add_up_to_the_tree() {
        let node = |id: usize| json!({"nodeId": id.to_string(), "name": r#"a,{"nodeId":"1"}"#});
        let nodes: Vec<Value> = (0..10_000).map(node).collect();
        let whole = json!({"id": 7, "result": {"nodes": nodes}}).to_string();
        let mut message = Vec::new();
        let mut parts = Vec::new();
        for chunk in whole.as_bytes().chunks(4099) {
            message.extend_from_slice(chunk);
            parts.extend(take_part(&mut message));
        }
        parts.push(message);
        assert!(parts.len() > 2);
        let mut joined = Vec::new();
        for part in parts {
            let reply: Value = serde_json::from_slice(&part).unwrap();
            joined.extend_from_slice(reply["result"]["nodes"].as_array().unwrap());
        }
        assert_eq!(joined, nodes);
    }
}
