//! Taking Longarm's secrets out of text that is bound for a log or a report.

/// Marks a secret that Longarm made, so that it can be left out without being known.
pub const KEY_PREFIX: &str = "lak_";
pub const KEY_LENGTH: usize = KEY_PREFIX.len() + 43;
/// How every signed token starts: `{"` in base64.
const TOKEN_PREFIX: &str = "eyJ";
const MASK: &str = "[secret]";

/// Knows the secrets that the owner gave, and the shapes of those that Longarm makes.
#[derive(Clone, Default)]
pub struct Redactor {
    secrets: Vec<String>,
}

impl Redactor {
    pub fn new(secrets: Vec<String>) -> Self {
        Self { secrets }
    }

    pub fn redact(&self, text: &str) -> String {
        let text = self
            .secrets
            .iter()
            .fold(text.to_owned(), |text, secret| text.replace(secret, MASK));
        let text = mask(&text, KEY_PREFIX, |word| {
            (word.len() >= KEY_LENGTH).then_some(KEY_LENGTH)
        });
        mask(&text, TOKEN_PREFIX, |word| {
            (word.split('.').count() >= 3).then_some(word.len())
        })
    }
}

/// `secret_length` is given each word that starts with `prefix`, and says how much of it is a
/// secret.
fn mask(text: &str, prefix: &str, secret_length: impl Fn(&str) -> Option<usize>) -> String {
    let is_in_word =
        |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    let mut masked = String::with_capacity(text.len());
    for piece in text.split_inclusive(|character| !is_in_word(character)) {
        let mut rest = piece;
        let word_end = |rest: &str| {
            rest.trim_end_matches(|character| !is_in_word(character))
                .len()
        };
        while let Some(start) = rest.find(prefix)
            && let Some(length) = secret_length(&rest[start..word_end(rest)])
        {
            masked.extend([&rest[..start], MASK]);
            rest = &rest[start + length..];
        }
        masked.push_str(rest);
    }
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn given_secrets_keys_and_tokens_go_and_their_lookalikes_stay() {
        let key = format!("{KEY_PREFIX}{}", "a-_9".repeat(10) + "xyz");
        let redactor = Redactor::new(vec!["ngrok-token".to_owned()]);
        for (text, redacted) in [
            ("token=ngrok-token".to_owned(), "token=[secret]".to_owned()),
            (
                format!("/mcp/{key}é {key}.{key}"),
                "/mcp/[secret]é [secret].[secret]".to_owned(),
            ),
            (format!("{key} ").repeat(40), "[secret] ".repeat(40)),
            (
                "Bearer eyJhbGci.eyJzdWIi.c2ln\"".to_owned(),
                "Bearer [secret]\"".to_owned(),
            ),
            (
                "lak_short keyJump.rs".to_owned(),
                "lak_short keyJump.rs".to_owned(),
            ),
        ] {
            assert_eq!(redactor.redact(&text), redacted);
        }
    }
}
